"""The keys of a symptom and of an expected result, and which of them can be combined."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, TypeAdapter, model_validator

from harness.base.text import listed
from harness.inside.events import MAX_STATEMENT_LENGTH

from . import normalise
from .fields import (
    SCALAR_SCHEMA,
    ClassName,
    ExactVersion,
    ExitStatus,
    Factor,
    Model,
    PrintedLines,
    ShortText,
    from_text,
    lowercase,
)
from .override import Override

COMPARISONS = ("slower", "more_memory", "differs")
# These keys only refine another key. They are not a symptom by themselves.
_QUALIFIERS = {
    "instead_of",
    "than",
    "tolerance",
    "imports",
    "message",
    "pattern",
    "at",
    "ranks",
    "statement",
    "part",
    "any_wording",
}
# These keys can be combined only with the keys listed here.
_EXCLUSIVE_KEYS = {
    "slower": ("than", "imports"),
    "more_memory": ("than", "imports"),
    "differs": ("than", "tolerance"),
    "desync": (),
    "out_of": (),
}


def _first_line(statement: str) -> str:
    """Return a statement's first line, cut to the length that a run reports."""
    line = statement.strip().partition("\n")[0]
    return line.strip()[:MAX_STATEMENT_LENGTH]


FirstLine = Annotated[ShortText, AfterValidator(_first_line)]


class ProperError(Model):
    """The error that the code raises once the bug is fixed, if the fix is to raise one."""

    raises: ClassName
    message: ShortText | None = None


def _correct_result_tag(item: Any) -> str:
    if isinstance(item, dict | ProperError):
        return "error"
    return "text"


CorrectResult = Annotated[
    Annotated[PrintedLines, Tag("text")] | Annotated[ProperError, Tag("error")],
    Discriminator(_correct_result_tag),
]


def _baseline_tag(item: Any) -> str:
    if isinstance(item, dict | Override):
        return "override"
    return "release"


Baseline = Annotated[
    Annotated[ExactVersion, Tag("release")] | Annotated[Override, Tag("override")], Discriminator(_baseline_tag)
]


def _parse_differs(item: Any) -> bool | str:
    word = lowercase(item)
    if word in ("training", "ranks"):
        return str(word)
    try:
        return TypeAdapter(bool).validate_python(word)
    except ValueError:
        raise ValueError("expected true, training or ranks") from None


class Expected(Model):
    """A result that a clean run must give. With only `statement`, that statement must raise nothing."""

    statement: FirstLine | None = None
    """The first line of a session's statement. Without it, any statement may give the result."""
    prints: PrintedLines | None = None
    raises: ClassName | None = None
    message: ShortText | None = None
    """Text in the message of `raises`."""

    @model_validator(mode="after")
    def _check_is_one_result(self) -> Self:
        if not (self.statement or self.prints or self.raises):
            raise ValueError("an expected result needs statement, prints or raises")
        if self.prints and self.raises:
            raise ValueError("prints and raises cannot both be expected of one statement")
        if self.message and not self.raises:
            raise ValueError("`message` needs `raises`")
        return self


class Symptom(Model):
    """What the bug looks like in a run, such as {raises: ValueError, message: too large}. All its keys must match."""

    raises: ClassName | None = None
    """The probe ends with this uncaught exception, a subclass of it, or an exception that it caused."""
    warns: ClassName | None = None
    """This warning is issued."""
    hangs: bool = False
    """The probe is still running at `timeout`, or its ranks are in a deadlock."""
    desync: bool = False
    """The ranks disagree on a collective, whatever follows from that."""
    signal: Annotated[str, from_text(normalise.signal), SCALAR_SCHEMA] | None = None
    """This signal kills a rank. If the probe is a function, that happens before it returns."""
    output: ShortText | None = None
    """A rank's stdout or stderr contains this text."""
    prints: PrintedLines | None = None
    """stdout has exactly these lines, which show a wrong value. A line of three dots stands for any lines."""
    instead_of: CorrectResult | None = None
    """The correct result: the lines that fixed code prints, or {raises: NAME} if it raises an error."""
    exit: ExitStatus | None = None
    """The probe exits with this status."""
    out_of: Annotated[Literal["memory"], BeforeValidator(lowercase)] | None = None
    """The run hits its memory limit."""
    slower: Factor | None = None
    """The probe takes this many times as long as the baseline."""
    more_memory: Factor | None = None
    """The probe's memory, from its start to its peak, grows this many times as much as the baseline's."""
    differs: Annotated[bool | Literal["training", "ranks"], BeforeValidator(_parse_differs)] = False
    """true: stdout or the return value differs from the baseline's. training: the gradients or the weights do.

    ranks: a weight that should be the same on every rank is not. That needs no baseline.
    """
    than: Baseline | None = None
    """The baseline: a release of the subject, or another way to run each release, such as {launcher: python}."""
    tolerance: Annotated[float, Field(gt=0, le=1e6)] | None = None
    """For `differs: training` or `ranks`, the relative error that counts. By default it follows from the dtype."""
    imports: bool = False
    """Whether a script's imports count toward slower and more_memory."""
    message: ShortText | None = None
    """Text in the message of `raises` or `warns`."""
    pattern: Annotated[ShortText, AfterValidator(normalise.pattern)] | None = None
    """A regular expression found in the message of `raises` or `warns`."""
    at: ShortText | None = None
    """Text in the traceback of `raises`, or in a stack under `hangs`."""
    any_wording: bool = False
    """Whether `message` or `output` also matches the same failure in other words."""
    statement: FirstLine | None = None
    """In a session, the first line of the statement that shows the bug. The default is the last statement."""
    part: Annotated[int, Field(ge=1)] = 1
    """Numbers the failures of one statement or command. Symptoms with the same number are forms of one failure."""
    ranks: Annotated[Literal["any", "all"], BeforeValidator(lowercase)] = "any"
    """Whether one rank must show the symptom, or every rank."""

    @property
    def comparison(self) -> str | None:
        """The key by which this symptom compares a cell with a baseline, if it does."""
        if self.differs == "ranks":
            return None
        for key in COMPARISONS:
            if getattr(self, key):
                return key
        return None

    @model_validator(mode="before")
    @classmethod
    def _refuse_blank_keys(cls, item: Any) -> Any:
        if not isinstance(item, dict):
            raise ValueError("expected a mapping, such as {raises: ValueError}")
        # A key left blank would silently make the symptom match more failures.
        for key, content in item.items():
            if content is None and key in cls.model_fields:
                raise ValueError(f'"{key}" has no value')
        return item

    @model_validator(mode="after")
    def _check_keys_go_together(self) -> Self:
        if self.tolerance and self.differs not in ("training", "ranks"):
            raise ValueError("`tolerance` is only for `differs: training` and `differs: ranks`")
        if self.comparison:
            self._check_exclusive(self.comparison)
            if not self.than:
                message = "needs `than`, the release to compare with, or a setting such as {launcher: python}"
                raise ValueError(f"{self.comparison} {message}")
        elif self.differs:
            self._check_exclusive("differs")
            if self.than:
                raise ValueError("`differs: ranks` compares the ranks of one run, and takes no `than`")
        elif self.out_of or self.desync:
            self._check_exclusive("out_of" if self.out_of else "desync")
        else:
            self._check_qualifiers()
            self._check_ends_one_way()
        return self

    def _keys_in_use(self) -> list[str]:
        return list(self.model_dump(exclude_defaults=True))

    def _check_exclusive(self, key: str) -> None:
        for other in self._keys_in_use():
            if other != key and other not in _EXCLUSIVE_KEYS[key]:
                raise ValueError(f"{key} does not go with {other}")

    def _check_qualifiers(self) -> None:
        """Refuse a qualifier without the key that it refines."""
        if self.than or self.imports:
            raise ValueError("`than` and `imports` are only for slower, more_memory or differs")
        if _QUALIFIERS.issuperset(self._keys_in_use()):
            main_keys = [key for key in type(self).model_fields if key not in _QUALIFIERS]
            raise ValueError(f"a symptom needs one of {listed(main_keys, 'or')}")
        has_message = self.raises or self.warns
        if (self.message or self.pattern) and not has_message:
            raise ValueError("`message` and `pattern` need `raises` or `warns`; for printed text, use `output`")
        if self.any_wording and not (self.message or self.output):
            raise ValueError("`any_wording` needs `message` or `output`")
        if self.at and not (self.raises or self.hangs):
            raise ValueError("`at` needs `raises` or `hangs`")

    def _check_ends_one_way(self) -> None:
        endings = [key for key in ("raises", "hangs", "signal") if getattr(self, key)]
        # A rank that raises also has an exit status. One that hangs or is killed has none.
        if self.exit is not None and (self.hangs or self.signal):
            endings.append("exit")
        if len(endings) > 1:
            keys = " and ".join(endings)
            raise ValueError(f"{keys} cannot both happen in one process; to accept either, give a list of symptoms")

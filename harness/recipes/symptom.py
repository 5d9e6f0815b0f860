"""The keys of a symptom, and which of them go together."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, WithJsonSchema, model_validator

from harness.base.text import listed
from harness.inside.events import LONGEST_STATEMENT

from . import normalise
from .fields import SCALAR, ClassName, Factor, Model, Needle, PrintedLines, ReleaseName, from_text, lowered

COMPARISONS = ("slower", "more_memory", "differs")
# The keys that only say more about another key.
_QUALIFIERS = {"instead_of", "than", "imports", "message", "pattern", "at", "ranks", "statement", "part", "any_wording"}
FirstLine = Annotated[Needle, AfterValidator(lambda text: text.strip().partition("\n")[0].strip()[:LONGEST_STATEMENT])]


class ProperError(Model):
    raises: ClassName
    message: Needle | None = None


Right = Annotated[
    Annotated[PrintedLines, Tag("text")] | Annotated[ProperError, Tag("error")],
    Discriminator(lambda item: "error" if isinstance(item, dict | ProperError) else "text"),
]


class Expected(Model):
    """A result that a clean run gives. With only `statement`, that statement raises nothing."""

    statement: FirstLine | None = None
    """The first line of a session's statement. Without it, any statement may give the result."""
    prints: PrintedLines | None = None
    raises: ClassName | None = None
    message: Needle | None = None
    """Text in the message of `raises`."""

    @model_validator(mode="after")
    def _is_one_result(self) -> Self:
        if not (self.statement or self.prints or self.raises):
            raise ValueError("an expected result needs statement, prints or raises")
        if self.prints and self.raises:
            raise ValueError("prints and raises cannot both be expected of one statement")
        if self.message and not self.raises:
            raise ValueError("message narrows raises")
        return self


class Symptom(Model):
    raises: ClassName | None = None
    """The probe leaves this exception uncaught, or a subclass, or one that it caused."""
    warns: ClassName | None = None
    """This warning is issued."""
    hangs: bool = False
    """The probe is still running at `timeout`."""
    signal: Annotated[str, from_text(normalise.signal), WithJsonSchema(SCALAR)] | None = None
    """A rank dies of this signal; for a function, before it has returned."""
    output: Needle | None = None
    """stdout or stderr of a rank holds this text."""
    prints: PrintedLines | None = None
    """stdout has these very lines: a wrong value. A line of three dots stands for any lines."""
    instead_of: Right | None = None
    """What is right: the lines of the value, or {raises: NAME} where the fix is a proper error."""
    exit: Annotated[int, Field(ge=0, le=255)] | None = None
    """The probe exits with this status."""
    out_of: Annotated[Literal["memory"], BeforeValidator(lowered)] | None = None
    """The run hits its memory limit."""
    slower: Factor | None = None
    """The probe takes this many times as long as on the release `than`."""
    more_memory: Factor | None = None
    """The rise of the probe's memory to its peak is this many times as large as on the release `than`."""
    differs: bool = False
    """The probe's stdout or returned value is not that of the release `than`."""
    than: ReleaseName | None = None
    """The release of the subject that slower, more_memory or differs compares with."""
    imports: bool = False
    """Whether a script's imports count toward slower and more_memory."""
    message: Needle | None = None
    """Text in the message of `raises` or `warns`."""
    pattern: Annotated[Needle, AfterValidator(normalise.pattern)] | None = None
    """A regular expression found in the message of `raises` or `warns`."""
    at: Needle | None = None
    """Text in the traceback of `raises`, or in a stack under `hangs`."""
    any_wording: bool = False
    """Whether `message` or `output` also matches the same complaint in other words."""
    statement: FirstLine | None = None
    """In a session, the first line of the statement that shows it. The default is the last statement."""
    part: Annotated[int, Field(ge=1)] = 1
    """Numbers the failures of one statement or command. Symptoms with the same number are forms of one failure."""
    ranks: Annotated[Literal["any", "all"], BeforeValidator(lowered)] = "any"
    """Whether one rank must show the symptom, or every rank."""

    @model_validator(mode="before")
    @classmethod
    def _no_blanks(cls, item: Any) -> Any:
        if not isinstance(item, dict):
            raise ValueError("expected a mapping, such as {raises: ValueError}")
        # A key left blank would widen the symptom without a word.
        if blank := [key for key, given in item.items() if given is None and key in cls.model_fields]:
            raise ValueError(f'"{blank[0]}" has no value')
        return item

    @property
    def comparison(self) -> str | None:
        """The key by which it compares two releases, if it does."""
        return next((key for key in COMPARISONS if getattr(self, key)), None)

    def _check_alone(self, key: str) -> None:
        allowed = {"out_of": (), "differs": ("than",)}.get(key, ("than", "imports"))
        if others := [other for other in self.model_dump(exclude_defaults=True) if other not in (key, *allowed)]:
            raise ValueError(f"{key} does not go with {others[0]}")
        if self.comparison and not self.than:
            raise ValueError(f"{key} needs `than`, the release to compare with")

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if key := self.comparison or (self.out_of and "out_of"):
            self._check_alone(key)
            return self
        if self.than or self.imports:
            raise ValueError("than and imports go with slower, more_memory or differs")
        endings = [key for key in ("raises", "hangs", "signal") if getattr(self, key)]
        if not self.model_dump(exclude_defaults=True).keys() - _QUALIFIERS:
            own = [key for key in type(self).model_fields if key not in _QUALIFIERS]
            raise ValueError(f"a symptom needs one of {listed(own, 'or')}")
        if (self.message or self.pattern) and not (self.raises or self.warns):
            raise ValueError("message and pattern narrow raises or warns; for printed text use output")
        if self.any_wording and not (self.message or self.output):
            raise ValueError("any_wording goes with message or output")
        if self.at and not (self.raises or self.hangs):
            raise ValueError("at narrows raises or hangs")
        if self.exit is not None and (self.hangs or self.signal):
            endings.append("exit")
        if len(endings) > 1:
            raise ValueError(f"{' and '.join(endings)} cannot both hold on one rank; a list of symptoms means any")
        return self

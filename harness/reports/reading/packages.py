"""Which packages a report needs, and which is the subject. Only a name that the report gives is installed."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import chain

from packaging.utils import canonicalize_name

from harness.base.model.release import ReleaseLookup
from harness.recipes import spelling
from harness.recipes.spelling import bare

from .frames.linters import USUAL as LINTERS
from .modules import distributions, imported_by
from .parsed import Parsed
from .reading import Reading
from .shell import installs, words_of
from .statements import tree_of
from .versions import compared_pins, listed_versions, may_be_a_package

_TOOLS = {**{name: name for name in LINTERS}, "pytest": "pytest", "py.test": "pytest", "sphinx-build": "sphinx"}
# These are more often the stage than the culprit.
_STAGES = ("numpy", "pytest", "typing-extensions")
# What people call their own modules. The index has strangers' packages of most of these names.
_OWN_MODULE = re.compile(
    r"(?i)(my|our|test|example|demo|sample|repro|dummy)\w*|.{1,2}|_.*"
    r"|(app|api|bar|base|bug|common|config|core|data|foo|helper|lib|main|model|module|package|project|script|setting|src|tool|util|view)s?"
)


def _imports_within(command: str) -> Sequence[str]:
    """Return the imports of `python -c`, `python -m` and here-documents."""
    codes = [*words_of(command), command.partition("\n")[2].rpartition("\n")[0]]
    modules = [name for tree in map(tree_of, codes) if tree for name in imported_by(tree)]
    return [*modules, *re.findall(r"^python -m (\w+)", command)]


class Packages:
    def __init__(self, parsed: Parsed, given: Sequence[str], frozen: Collection[str], releases: ReleaseLookup) -> None:
        """Gather what a report says of packages.

        `given` are the packages that the user named, the subject first. `frozen` are the reporter's.
        """
        self._parsed, self._given, self._releases, text = parsed, given, releases, parsed.own_text
        self._installed = {canonicalize_name(one.name): one.extras for one in installs(parsed.report.text)}
        self._title = set(map(canonicalize_name, re.findall(r"\w[\w-]*", parsed.report.title)))
        self.compared = compared_pins(text)
        beside_version = re.findall(r"(?<![\w-])(\w[\w-]{0,60})[ `=v]{1,4}(?:version )?\d+\.\d", text)
        beside_version += re.findall(r"(?im)^\W{0,9}(\w[\w-]{0,60}) version\W{0,9}$", text)
        self._versioned = set(
            filter(may_be_a_package, {*frozen, *listed_versions(text), *map(canonicalize_name, beside_version)})
        )
        self.repository = canonicalize_name((parsed.report.repository or "-").rpartition("/")[2])

    def of_module(self, module: str) -> str | None:
        """Name a module's package from the table, or else a package of that name that the report installs, names or was
        filed against.
        """
        own = canonicalize_name(module)
        named = {*self._installed, *self._versioned, *self._title, self.repository}
        name = next((one for one in self._given if bare(one) == own), None) or distributions().get(module)
        name = name or next((one for one in (own, f"py{own}", f"python-{own}") if one in named), None)
        if module == "cv2":
            # Four distributions have this module.
            name = next((one for one in sorted(named) if re.fullmatch(r"opencv(-\w+)?-python(-\w+)?", one)), name)
        extras = self._installed.get(canonicalize_name(bare(name or "-")))
        return spelling.package(f"{bare(name)}[{','.join(extras)}]") if name and extras else name

    def named_like(self, module: str) -> str | None:
        """Guess the package of a module that is in no table: that of its name, or of a longer one in the prose, as
        django-NAME.
        """
        longer = re.search(rf"(?i)(?<![\w/-])\w+-{re.escape(module)}\b(?!-)", self._parsed.own_prose)
        name = canonicalize_name(longer[0] if longer else module)
        known = self._releases(name) if module.isascii() and not _OWN_MODULE.fullmatch(module) else {}
        return name if any(file.filename.endswith(".whl") for one in known.values() for file in one.files) else None

    def needed_by(self, reading: Reading) -> list[str]:
        """List the packages that a reading needs.

        A linter only reads the files that it is given, so their imports do not count.
        """
        if set(reading.tools) & set(LINTERS):
            return list(reading.tools)
        modules, tools = list(reading.imports), list(reading.tools)
        for step in reading.steps if reading.is_shell else ():
            program = step.code.split()[0]
            modules += _imports_within(step.code)
            tools += [_TOOLS.get(program, program)] if program in (*_TOOLS, *self._installed) else []
        return list(dict.fromkeys([*filter(None, map(self.of_module, modules)), *tools]))

    @cached_property
    def _in_tracebacks(self) -> list[str]:
        modules = re.findall(r"-packages[/\\](\w+)[/\\.]", self._parsed.own_text)
        return [bare(self.of_module(module) or canonicalize_name(module)) for module in dict.fromkeys(modules)]

    def _named_once(self, readings: Sequence[Reading]) -> str | None:
        """Return a subject that only a `pip install` line or the title names."""
        marked = re.findall(r"^\[?([\w-]+)(?:\]|: )|`([\w-]+)`", self._parsed.report.title)
        used = {name for one in readings for name in re.findall(r"(?m)(?:^|[ (])(\w+)(?:\.\w| [a-z-])", one.source)}
        titled = [*(name for name in sorted(used) if canonicalize_name(name) in self._title), *map("".join, marked)]
        found = chain((str(name) for name in self._installed if self._releases(name)), map(self.named_like, titled[:4]))
        return next(filter(None, found), None)

    def subject(self, readings: Sequence[Reading]) -> str | None:
        """Choose the subject: the user's choice; the one pin that moved; the repository's package; or the one that is
        most spoken of.
        """
        if self._given:
            return self._given[0]
        if self.compared and self._releases(self.compared.package):
            return self.compared.package
        used = list(dict.fromkeys(name for reading in readings for name in self.needed_by(reading)))
        short = re.sub(r"^(python-|py-?)|-(py|python)$", "", self.repository)
        if own := [name for name in used if bare(name) in (self.repository, short)]:
            return own[0]
        if self._parsed.report.repository and self._releases(self.repository):
            return self.repository
        known = {*map(bare, distributions().values()), *_TOOLS.values()}
        # "X 3.0.5 breaks Y" is about a package that the code may never name.
        titled = sorted(name for name in self._title & self._versioned if name in known or not used)
        unknown = [module for one in readings for module in one.imports if not self.of_module(module)]
        used += filter(None, map(self.named_like, list(dict.fromkeys(unknown))[:4]))
        suspects = [*used, *titled] or sorted(known & self._title) or sorted(known & self._versioned)
        suspects = suspects or ([] if readings else sorted(self._versioned))

        def signs(spelled: str) -> tuple[bool, ...]:
            name, frames = bare(spelled), self._in_tracebacks
            is_reached = spelled in used or name in frames or not frames
            is_titled, has_version = name in self._title, name in self._versioned
            is_first = name not in _STAGES and frames[:1] == [name]
            return is_reached, is_titled and has_version, is_first, is_titled, has_version, name not in _STAGES

        likeliest = (name for name in sorted(suspects, key=signs, reverse=True)[:4] if self._releases(bare(name)))
        return next(likeliest, None) or self._named_once(readings)

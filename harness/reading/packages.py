"""Which packages a report needs, and which is the subject. A name that the report does not give is never installed."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from packaging.utils import canonicalize_name

from ..recipe import spelling
from ..recipe.spelling import bare
from .frames.linters import USUAL as LINTERS
from .modules import distributions, imported_by
from .parsed import Parsed
from .reading import Reading
from .shell import installs, words_of
from .statements import tree_of
from .versions import listed_versions, may_be_a_package

_TOOLS = {**{name: name for name in LINTERS}, "pytest": "pytest", "py.test": "pytest", "sphinx-build": "sphinx"}
# These are more often the stage than the culprit.
_STAGES = ("numpy", "pytest", "typing-extensions")


def _imports_within(command: str) -> Sequence[str]:
    """The imports of `python -c`, `python -m` and here-documents."""
    codes = [*words_of(command), command.partition("\n")[2].rpartition("\n")[0]]
    modules = [name for tree in map(tree_of, codes) if tree for name in imported_by(tree)]
    return [*modules, *re.findall(r"^python -m (\w+)", command)]


class Packages:
    def __init__(self, parsed: Parsed, given: Sequence[str] = ()) -> None:
        """`given` are the packages that the user named, the subject first."""
        self._parsed, self._given, text = parsed, given, parsed.own_text
        self._installed = {canonicalize_name(one.name): one.extras for one in installs(parsed.report.text)}
        self._title = set(map(canonicalize_name, re.findall(r"\w[\w-]*", parsed.report.title)))
        beside_version = re.findall(r"(?<![\w-])(\w[\w-]{0,60})[ `=v]{1,4}(?:version )?\d+\.\d", text)
        beside_version += re.findall(r"(?im)^\W{0,9}(\w[\w-]{0,60}) version\W{0,9}$", text)
        self._versioned = set(
            filter(may_be_a_package, {*listed_versions(text), *map(canonicalize_name, beside_version)})
        )
        self.repository = canonicalize_name((parsed.report.repository or "-").rpartition("/")[2])

    def of_module(self, module: str) -> str | None:
        """From the table, or else a package of that name that the report installs, names or was filed against."""
        own = canonicalize_name(module)
        named = {*self._installed, *self._versioned, *self._title, self.repository}
        name = next((one for one in self._given if bare(one) == own), None) or distributions().get(module)
        name = name or next((one for one in (own, f"py{own}", f"python-{own}") if one in named), None)
        if module == "cv2":
            # Four distributions have this module.
            name = next((one for one in sorted(named) if re.fullmatch(r"opencv(-\w+)?-python(-\w+)?", one)), name)
        extras = self._installed.get(canonicalize_name(bare(name or "-")))
        return spelling.package(f"{bare(name)}[{','.join(extras)}]") if name and extras else name

    def needed_by(self, reading: Reading) -> list[str]:
        """A linter only reads the files that it is given, so their imports do not count."""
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
        return [bare(name) for name in map(self.of_module, dict.fromkeys(modules)) if name]

    def subject(self, readings: Sequence[Reading], exists: Callable[[str], bool]) -> str | None:
        """The user's choice; else the repository's package; else the one that the report says most about."""
        if self._given:
            return self._given[0]
        used = list(dict.fromkeys(name for reading in readings for name in self.needed_by(reading)))
        short = re.sub(r"^(python-|py-?)|-(py|python)$", "", self.repository)
        if own := [name for name in used if bare(name) in (self.repository, short)]:
            return own[0]
        if self._parsed.report.repository and exists(self.repository):
            return self.repository
        known = {*map(bare, distributions().values()), *_TOOLS.values()}
        # "X 3.0.5 breaks Y" is about a package that the code may never name.
        titled = sorted(name for name in self._title & self._versioned if name in known or not used)
        suspects = [*used, *titled] or sorted(known & self._title) or sorted(known & self._versioned)
        suspects = suspects or ([] if readings else sorted(self._versioned))

        def signs(spelled: str) -> tuple[bool, ...]:
            name, frames = bare(spelled), self._in_tracebacks
            is_reached = spelled in used or name in frames or not frames
            is_titled, has_version = name in self._title, name in self._versioned
            is_first = name not in _STAGES and frames[:1] == [name]
            return is_reached, is_titled and has_version, is_first, is_titled, has_version, name not in _STAGES

        return next(filter(lambda name: exists(bare(name)), sorted(suspects, key=signs, reverse=True)[:4]), None)

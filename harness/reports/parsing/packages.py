"""Which packages a report needs, and which is the subject.

A package is installed because code imports or runs it, a traceback passes through it, or the report gives its version
or installs it. A word in prose is never enough: the index has a stranger's package for most words.
"""

import re
import sys
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain

from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.base.model.release import ReleaseLookup
from harness.recipes import normalise
from harness.recipes.normalise import bare
from harness.recipes.syntax.statements import tree_of

from .frames.linters import USUAL as LINTERS
from .interpretation import Interpretation
from .modules import distributions, imported_by
from .parsed import ParsedReport
from .shell import installs, words_of
from .versions import compared_pins, listed_versions, may_be_a_package

_TOOLS = {**{name: name for name in LINTERS}, "pytest": "pytest", "py.test": "pytest", "sphinx-build": "sphinx"}
# These are more often the stage than the culprit.
STAGES = ("numpy", "pytest", "typing-extensions")
# These only run the reporter's code, and stand at the top of its traceback.
_HOSTS = re.compile(r"(?i)ipython|ipykernel|_?pytest|pluggy|debugpy|_?pydev\w*|pip|pkg_resources|setuptools")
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


def _known_packages() -> set[str]:
    return {*map(bare, distributions().values()), *_TOOLS.values()}


def _versions_in(text: str) -> dict[str, str]:
    """Return the words that stand right before a version, as in "widget 1.2" and `widget==1.2`."""
    pairs = re.findall(
        r"(?<![\w-])([A-Za-z](?:[\w-]{0,60}[A-Za-z\d])?)[ `=]{1,4}(?:version |v\.?)?(\d+(?:\.\d+)+)", text, re.A
    )
    return {canonicalize_name(name): version for name, version in pairs if may_be_a_package(name.lower())}


class Packages:
    def __init__(
        self, parsed: ParsedReport, given: Sequence[str], frozen: Collection[str], releases: ReleaseLookup
    ) -> None:
        """Gather what a report says of packages.

        `given` are the packages that the user named, the subject first. `frozen` are the reporter's.
        """
        self._parsed, self._given, self._releases, text = parsed, given, releases, parsed.own_text
        self._installed = {canonicalize_name(one.name): one.extras for one in installs(parsed.report.text)}
        self._title = set(map(canonicalize_name, re.findall(r"\w[\w-]*", parsed.report.title)))
        self.compared = compared_pins(text)
        self._versioned = set(filter(may_be_a_package, {*frozen, *listed_versions(text), *_versions_in(text)}))
        self._versioned.update(
            map(canonicalize_name, re.findall(r"(?im)^\W{0,9}([a-z][\w-]{0,60}) version\W{0,9}$", text))
        )
        self.repository = canonicalize_name((parsed.report.repository or "-").rpartition("/")[2])

    def of_module(self, module: str) -> str | None:
        """Name a module's package from the table, or else a package of that name that the report installs, names or was
        filed against.
        """
        own = canonicalize_name(module)
        named = {*self._installed, *self._versioned, self.repository}
        if own in self._title and not _OWN_MODULE.fullmatch(module):
            named.add(own)
        name = next((one for one in self._given if bare(one) == own), None) or distributions().get(module)
        name = name or next((one for one in (own, f"py{own}", f"python-{own}") if one in named), None)
        if module == "cv2":
            # Four distributions have this module.
            name = next((one for one in sorted(named) if re.fullmatch(r"opencv(-\w+)?-python(-\w+)?", one)), name)
        extras = self._installed.get(canonicalize_name(bare(name or "-")))
        return normalise.package(f"{bare(name)}[{','.join(extras)}]") if name and extras else name

    def named_like(self, module: str) -> str | None:
        """Guess the package of a module that is in no table: that of its name, or of a longer one in the prose, as
        django-NAME.
        """
        prefixes = re.findall(rf"(?i)(?<![\w/-])(\w+)-{re.escape(module)}\b(?!-)", self._parsed.own_prose)
        frameworks = [prefix for prefix in prefixes if prefix.lower() in ("python", *distributions())]
        name = canonicalize_name(f"{frameworks[0]}-{module}" if frameworks else module)
        known = self._releases(name) if module.isascii() and not _OWN_MODULE.fullmatch(module) else {}
        return name if any(file.filename.endswith(".whl") for one in known.values() for file in one.files) else None

    def needed_by(self, interpretation: Interpretation) -> list[str]:
        """List the packages that a reading needs.

        A linter only reads the files that it is given, so their imports do not count.
        """
        if set(interpretation.tools) & set(LINTERS):
            return list(interpretation.tools)
        modules, tools = list(interpretation.imports), list(interpretation.tools)
        for step in interpretation.steps if interpretation.is_shell else ():
            program = step.code.split()[0]
            modules += _imports_within(step.code)
            tools += [_TOOLS.get(program, program)] if program in (*_TOOLS, *self._installed) else []
        return list(dict.fromkeys([*filter(None, map(self.of_module, modules)), *tools]))

    @cached_property
    def _in_tracebacks(self) -> list[str]:
        """The packages in the pasted tracebacks: those of the frames, the outermost first, then those of the errors."""
        text = self._parsed.own_text
        modules = re.findall(r"-packages[/\\](\w+)[/\\.]", text)
        raising = re.findall(r"(?m)^(?:E +)?([a-z]\w*)\.(?:\w+\.){0,8}[A-Z]\w*: ", text)
        modules += [name for name in raising if name not in sys.stdlib_module_names and not _OWN_MODULE.fullmatch(name)]
        return [bare(self.of_module(module) or canonicalize_name(module)) for module in dict.fromkeys(modules)]

    def _has_that_version(self, name: str, text: str) -> bool:
        """Say whether a text gives a version of this name, and the index has that version."""
        version = _versions_in(text).get(name) or listed_versions(text).get(name)
        parts = Version(version).release if version else ()
        releases = self._releases(name) if parts else {}
        return any((*release.release, 0, 0)[: len(parts)] == parts for release in releases)

    def is_named_as_subject(self, name: str, interpretations: Sequence[Interpretation]) -> bool:
        """Say whether the user, the repository, two lists of pins or the title single a package out.

        The title does so with the version of a package that the code does not use, as in "X 3.0.5 breaks Y".
        """
        is_compared = self.compared and self.compared.package == name
        is_used = any(name in map(bare, self.needed_by(interpretation)) for interpretation in interpretations)
        is_titled = name in _versions_in(self._parsed.report.title) and not is_used
        return bool(self._given or self._parsed.report.repository or is_compared or is_titled)

    def _is_more_than_prose(self, name: str) -> bool:
        """Say whether a word before a version is also pinned, listed with its version, or used in code."""
        text = self._parsed.own_text
        typed = (*self._parsed.steps, *self._parsed.commands)
        code = "\n".join(re.sub(r"#.*", "", step.code) for step in typed)
        blocks = (block.text for block in self._parsed.blocks if block.number)
        commands = [line.split()[0] for block in blocks for line in block.splitlines() if line.split()]
        words = {*re.findall(r"[\w-]+", code), *commands, *re.findall(r"([\w-]+)(?:==| [Vv]ersion)", text)}
        return any(canonicalize_name(word) == name for word in words)

    def _not_in_the_code(self, *, has_code: bool) -> Iterator[str]:
        """Yield the candidates for the subject of a report whose code uses no package, the likeliest first."""
        text = self._parsed.own_text
        known = _known_packages()
        in_frames = [name for name in self._in_tracebacks if not _HOSTS.fullmatch(name.replace("-", "_"))]

        def is_a_package(name: str) -> bool:
            # Without code nothing is run, unless it is a block that is meant as that package's input.
            return (not has_code or self._is_more_than_prose(name)) and self._has_that_version(name, text)

        titled = sorted(self._title & self._versioned)
        yield from (name for name in titled[:4] if name in known and (name in in_frames or not in_frames))
        yield from sorted(in_frames, key=lambda name: (name in STAGES, name not in self._title))[:4]
        yield from filter(is_a_package, titled[:4])
        yield from sorted(known & self._versioned, key=lambda name: (name in STAGES, name))[:4]
        yield from list(self._installed)[:4]
        marked = re.findall(r"^\[?([\w-]+)(?:\]|: )|`([\w-]+)`", self._parsed.report.title)
        yield from (name for name in map(canonicalize_name, map("".join, marked)) if name in known)
        yield from filter(is_a_package, sorted(self._versioned)[:8])

    def subject(self, interpretations: Sequence[Interpretation]) -> str | None:
        """Choose the subject: the user's choice, the one pin that moved, the repository's package, or the likeliest."""
        if self._given:
            return self._given[0]
        if self.compared and self._releases(self.compared.package):
            return self.compared.package
        used = list(
            dict.fromkeys(name for interpretation in interpretations for name in self.needed_by(interpretation))
        )
        # `pytest.raises` in a fragment does not make it a report on pytest.
        if used == ["pytest"] and "pytest" not in {*self._title, *self._versioned, *self._in_tracebacks}:
            used = used if re.search(r"(?im)^(import|from) pytest|pytest(?![.\w])", self._parsed.own_text) else []
        short = re.sub(r"^(python-|py-?)|-(py|python)$", "", self.repository)
        if own := [name for name in used if bare(name) in (self.repository, short)]:
            return own[0]
        if self._parsed.report.repository and self._releases(self.repository):
            return self.repository
        unknown = [
            module
            for interpretation in interpretations
            for module in interpretation.imports
            if not self.of_module(module)
        ]
        used += filter(None, map(self.named_like, list(dict.fromkeys(unknown))[:4]))
        # "X 3.0.5 breaks Y" is about a package that the code may never name.
        known = _known_packages()
        in_the_title = _versions_in(self._parsed.report.title).keys()
        frames = self._in_tracebacks

        def evidence(spelled: str) -> tuple[bool, ...]:
            name = bare(spelled)
            return (
                spelled in used or name in frames or not frames,
                name in frames and name not in STAGES,
                name in in_the_title,
                frames[:1] == [name] and name not in STAGES,
                name in self._title and name in self._versioned,
                name in self._versioned and name not in STAGES,
                name in self._title,
                name in self._versioned,
                name not in STAGES,
            )

        likeliest = sorted([*used, *sorted(in_the_title & known)], key=evidence, reverse=True)[:4] if used else []
        candidates = chain(likeliest, self._not_in_the_code(has_code=bool(interpretations)))
        return next((name for name in candidates if self._releases(bare(name))), None)

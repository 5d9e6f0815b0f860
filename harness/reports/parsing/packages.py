"""Decide which packages a report needs, and which of them is the subject.

A package is installed because code imports or runs it, a traceback passes through it, or the report gives its version
or installs it. A word in prose is never enough: for most words, the index has an unrelated package of that name.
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
from harness.recipes.normalise import without_extras

from .frames.linters import LINTERS
from .gpu_code import TORCH_LIBRARIES
from .interpretation import Interpretation
from .modules import distributions, modules_imported_in
from .parsed import ParsedReport
from .shell import installed_requirements, split_command
from .versions import compared_pins, listed_versions, may_be_a_package

BACKGROUND_PACKAGES = ("numpy", "pytest", "typing-extensions")
"""Packages that many reports use without being about them."""

_PACKAGES_BY_COMMAND = {
    **{name: name for name in LINTERS},
    "pytest": "pytest",
    "py.test": "pytest",
    "sphinx-build": "sphinx",
}
# These only run the reporter's code, and so appear at the top of its traceback.
_RUNNERS = re.compile(r"(?i)ipython|ipykernel|_?pytest|pluggy|debugpy|_?pydev\w*|pip|pkg_resources|setuptools")
# What people call their own modules. For most of these names, the index has an unrelated package.
_LOCAL_MODULE_NAME = re.compile(
    r"(?i)(my|our|test|example|demo|sample|repro|dummy)\w*|.{1,2}|_.*"
    r"|(app|api|bar|base|bug|common|config|core|data|foo|helper|lib|main|model|module|package|project|script|setting"
    r"|src|tool|util|view)s?"
)
# "widget 1.2", "widget==1.2" or "`widget` v1.2"
_WORD_AND_VERSION = re.compile(
    r"(?<![\w-])([A-Za-z](?:[\w-]{0,60}[A-Za-z\d])?)[ `=]{1,4}(?:version |v\.?)?(\d+(?:\.\d+)+)", re.ASCII
)
# "### Widget version", as in an issue form
_VERSION_HEADING = re.compile(r"(?im)^\W{0,9}([a-z][\w-]{0,60}) version\W{0,9}$")
# "[widget] ...", "widget: ..." or "... `widget` ..."
_HIGHLIGHTED_IN_TITLE = re.compile(r"^\[?([\w-]+)(?:\]|: )|`([\w-]+)`")
# "site-packages/widget/core.py" gives "widget".
_MODULE_OF_FRAME = re.compile(r"-packages[/\\](\w+)[/\\.]")
# "widget.errors.SizeError: ..." gives "widget".
_MODULE_OF_ERROR = re.compile(r"(?m)^(?:E +)?([a-z]\w*)\.(?:\w+\.){0,8}[A-Z]\w*: ")
_ENV_BLOCK = re.compile(r"(?m)^- `\w+` version: ")
_OPENCV_DISTRIBUTION = re.compile(r"opencv(-\w+)?-python(-\w+)?")
# Each candidate for the subject may cost a request to the index, so each kind of evidence gives only a few.
_MAX_CANDIDATES = 4
_MAX_UNKNOWN_CANDIDATES = 8


def _modules_used_by_command(command: str) -> list[str]:
    """Return the modules that a command imports through `python -c`, a here-document or `python -m`."""
    here_document = "\n".join(command.split("\n")[1:-1])
    modules = modules_imported_in([*split_command(command), here_document])
    return [*modules, *re.findall(r"^python -m (\w+)", command)]


def _well_known_packages() -> set[str]:
    return {*map(without_extras, distributions().values()), *_PACKAGES_BY_COMMAND.values()}


def _versions_in(text: str) -> dict[str, str]:
    """Return each word that stands right before a version, with that version."""
    pairs = _WORD_AND_VERSION.findall(text)
    return {canonicalize_name(word): version for word, version in pairs if may_be_a_package(word.lower())}


def _likely_package_names(repository: str) -> list[str]:
    """Return the names that a package of the repository OWNER/NAME may have, the likeliest first.

    python-widget and widget-py may hold widget, and pytorch/vision holds torchvision. Lightning's repository has had
    two names, and publishes a package under each.
    """
    owner, _, name = repository.rpartition("/")
    name = canonicalize_name(name)
    owner = canonicalize_name(owner).removeprefix("py")
    short_name = re.sub(r"^(python-|pytorch-|py-?)|-(py|python)$", "", name)
    return [name, short_name, f"pytorch-{name}", f"{owner}{name}", f"{owner}-{name}"]


class Packages:
    """What a report says about packages: which one provides a module, and which one the report is about.

    `requested` are the packages that the user named, the subject first. `frozen` are those of the reporter's
    `pip freeze`. `releases` asks the package index.
    """

    def __init__(
        self, parsed: ParsedReport, requested: Sequence[str], frozen: Collection[str], releases: ReleaseLookup
    ) -> None:
        text = parsed.main_text
        self._parsed = parsed
        self._requested = requested
        self._releases = releases
        self._installed_extras = {
            canonicalize_name(requirement.name): requirement.extras
            for requirement in installed_requirements(parsed.report.text)
        }
        self._title_words = set(map(canonicalize_name, re.findall(r"\w[\w-]*", parsed.report.title)))
        self._versioned_in_title = set(_versions_in(parsed.report.title))
        # The names for which the report gives a version. Some are ordinary words.
        self._versioned = set(filter(may_be_a_package, {*frozen, *listed_versions(text), *_versions_in(text)}))
        self._versioned.update(map(canonicalize_name, _VERSION_HEADING.findall(text)))
        self.compared_pins = compared_pins(text)
        """The one package in which a good and a bad list of pins differ, if the report has such lists."""
        self.repository = canonicalize_name((parsed.report.repository or "-").rpartition("/")[2])
        """The name of the repository that the report was filed against, or "-"."""

    def _find_distribution(self, module: str) -> str | None:
        module_name = canonicalize_name(module)
        in_report = {*self._installed_extras, *self._versioned, self.repository}
        if module_name in self._title_words and not _LOCAL_MODULE_NAME.fullmatch(module):
            in_report.add(module_name)
        if module == "cv2":
            # Four distributions provide this module, so the report's choice comes first.
            for name in sorted(in_report):
                if _OPENCV_DISTRIBUTION.fullmatch(name):
                    return name
        for package in self._requested:
            if without_extras(package) == module_name:
                return package
        if module in distributions():
            return distributions()[module]
        for name in (module_name, f"py{module_name}", f"python-{module_name}"):
            if name in in_report:
                return name
        return None

    def of_module(self, module: str) -> str | None:
        """Return the package that provides a module, with the extras that the report installs.

        That is a package of the same name that the user named, or the one in distributions.txt, or one with a like
        name that the report installs, gives a version of, or was filed against.
        """
        package = self._find_distribution(module)
        if not package:
            return None
        extras = self._installed_extras.get(canonicalize_name(without_extras(package)))
        if not extras:
            return package
        return normalise.package(f"{without_extras(package)}[{','.join(extras)}]")

    def guess_package(self, module: str) -> str | None:
        """Guess the package of an unknown module from its name. The package must have a wheel on the index.

        If the prose has a longer name, such as django-NAME, that is the guess.
        """
        if not module.isascii() or _LOCAL_MODULE_NAME.fullmatch(module):
            return None
        prefixes = re.findall(rf"(?i)(?<![\w/-])(\w+)-{re.escape(module)}\b(?!-)", self._parsed.main_prose)
        frameworks = [prefix for prefix in prefixes if prefix.lower() in ("python", *distributions())]
        package = canonicalize_name(module)
        if frameworks:
            package = canonicalize_name(f"{frameworks[0]}-{module}")
        files = (file for release in self._releases(package).values() for file in release.files)
        if any(file.filename.endswith(".whl") for file in files):
            return package
        return None

    def needed_by(self, interpretation: Interpretation) -> list[str]:
        """Return the packages that a program imports or runs.

        A linter only reads the files that it is given, so their imports do not count.
        """
        tools = list(interpretation.tools)
        if any(tool in LINTERS for tool in tools):
            return tools
        modules = list(interpretation.imports)
        if interpretation.is_shell:
            for step in interpretation.steps:
                modules += _modules_used_by_command(step.code)
                program = step.code.split()[0]
                if program in _PACKAGES_BY_COMMAND or program in self._installed_extras:
                    tools.append(_PACKAGES_BY_COMMAND.get(program, program))
        imported = [package for package in map(self.of_module, modules) if package]
        return list(dict.fromkeys([*imported, *tools]))

    def _needed_by_any(self, interpretations: Sequence[Interpretation]) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(map(self.needed_by, interpretations))))

    @cached_property
    def _in_tracebacks(self) -> list[str]:
        """The packages in the report's tracebacks: those of the frames, outermost first, then those of the errors."""
        text = self._parsed.main_text
        modules = _MODULE_OF_FRAME.findall(text)
        for module in _MODULE_OF_ERROR.findall(text):
            if module not in sys.stdlib_module_names and not _LOCAL_MODULE_NAME.fullmatch(module):
                modules.append(module)
        return [
            without_extras(self.of_module(module) or canonicalize_name(module)) for module in dict.fromkeys(modules)
        ]

    def is_named_as_subject(self, name: str, interpretations: Sequence[Interpretation]) -> bool:
        """Say whether the subject is certain: the user, the repository, two lists of pins or the title name it.

        The title counts if it gives the version of a package that the code does not use, as in "X 3.0.5 breaks Y".
        """
        if self._requested or self._parsed.report.repository:
            return True
        if self.compared_pins and self.compared_pins.package == name:
            return True
        return name in self._versioned_in_title and name not in map(
            without_extras, self._needed_by_any(interpretations)
        )

    def _has_reported_version(self, name: str) -> bool:
        """Say whether the report gives a version for this name, and the index has that version."""
        text = self._parsed.main_text
        version = _versions_in(text).get(name) or listed_versions(text).get(name)
        if not version:
            return False
        # "1.2" matches 1.2.3, and "1.2.0" matches 1.2.
        numbers = Version(version).release
        return any((*release.release, 0, 0)[: len(numbers)] == numbers for release in self._releases(name))

    @cached_property
    def _names_outside_prose(self) -> set[str]:
        """The words that the report uses in code, starts a line of a block with, pins, or follows with "version"."""
        words = re.findall(r"([\w-]+)(?:==| [Vv]ersion)", self._parsed.main_text)
        for step in (*self._parsed.steps, *self._parsed.commands):
            words += re.findall(r"[\w-]+", re.sub(r"#.*", "", step.code))
        for block in self._parsed.blocks:
            if block.is_fenced:
                words += [line.split()[0] for line in block.text.splitlines() if line.split()]
        return set(map(canonicalize_name, words))

    def _candidates_outside_code(self, *, has_code: bool) -> Iterator[str]:
        """Yield the candidates for the subject that the code does not point at, the likeliest first.

        It is lazy, since checking a candidate may ask the index.
        """
        well_known = _well_known_packages()
        in_tracebacks = [name for name in self._in_tracebacks if not _RUNNERS.fullmatch(name.replace("-", "_"))]
        in_title = sorted(self._title_words & self._versioned)[:_MAX_CANDIDATES]

        def is_a_package(word: str) -> bool:
            # Without code, a wrong guess runs nothing, unless a block is meant as that package's input.
            if has_code and word not in self._names_outside_prose:
                return False
            return self._has_reported_version(word)

        # A well-known package in the title, unless the tracebacks point elsewhere.
        yield from (name for name in in_title if name in well_known and (name in in_tracebacks or not in_tracebacks))
        in_tracebacks.sort(key=lambda name: (name in BACKGROUND_PACKAGES, name not in self._title_words))
        yield from in_tracebacks[:_MAX_CANDIDATES]
        yield from filter(is_a_package, in_title)
        yield from sorted(well_known & self._versioned, key=lambda name: (name in BACKGROUND_PACKAGES, name))[
            :_MAX_CANDIDATES
        ]
        yield from list(self._installed_extras)[:_MAX_CANDIDATES]
        for highlighted in _HIGHLIGHTED_IN_TITLE.finditer(self._parsed.report.title):
            name = canonicalize_name(highlighted[1] or highlighted[2])
            if name in well_known:
                yield name
        yield from filter(is_a_package, sorted(self._versioned)[:_MAX_UNKNOWN_CANDIDATES])

    def _is_about_pytest(self) -> bool:
        """Say whether a report names pytest itself. A `pytest.raises` in a fragment is not enough."""
        if "pytest" in {*self._title_words, *self._versioned, *self._in_tracebacks}:
            return True
        return bool(re.search(r"(?im)^(import|from) pytest|pytest(?![.\w])", self._parsed.main_text))

    def _package_of_repository(self, used: Sequence[str]) -> str | None:
        used_by_name = {without_extras(package): package for package in used}
        for name in _likely_package_names(self._parsed.report.repository or "-"):
            if name in used_by_name:
                return used_by_name[name]
        if self._parsed.report.repository and self._releases(self.repository):
            return self.repository
        return None

    def _guessed_packages(self, interpretations: Sequence[Interpretation]) -> list[str]:
        """Return the packages that are named like the imported modules which no known package provides."""
        modules = dict.fromkeys(module for interpretation in interpretations for module in interpretation.imports)
        unknown = [module for module in modules if not self.of_module(module)]
        return [package for package in map(self.guess_package, unknown[:_MAX_CANDIDATES]) if package]

    def _candidates_in_code(self, used: Sequence[str]) -> list[str]:
        """Return the packages that the code uses, with the strongest evidence of being the subject first."""
        if not used:
            return []
        in_tracebacks = self._in_tracebacks
        uses_torch_library = any(without_extras(package) in TORCH_LIBRARIES for package in used)
        is_torch_background = uses_torch_library and "torch" not in self._versioned_in_title
        # Each library's `env` command begins with that library's own version.
        env_block_owner = next(
            (name for name in listed_versions(self._parsed.main_text) if name in TORCH_LIBRARIES), ""
        )

        def evidence(package: str) -> tuple[bool, ...]:
            """Return the signs that a package is the subject, the most important first."""
            name = without_extras(package)
            is_specific = name not in BACKGROUND_PACKAGES
            return (
                name != "torch" or not is_torch_background,
                name == env_block_owner and bool(_ENV_BLOCK.search(self._parsed.main_text)),
                package in used or name in in_tracebacks or not in_tracebacks,
                name in in_tracebacks and is_specific,
                name in self._versioned_in_title,
                in_tracebacks[:1] == [name] and is_specific,
                name in self._title_words and name in self._versioned,
                name in self._versioned and is_specific,
                name in self._title_words,
                name in self._versioned,
                is_specific,
            )

        # "X 3.0.5 breaks Y" is about a package that the code may never name.
        in_title = sorted(self._versioned_in_title & _well_known_packages())
        return sorted([*used, *in_title], key=evidence, reverse=True)[:_MAX_CANDIDATES]

    def subject(self, interpretations: Sequence[Interpretation]) -> str | None:
        """Choose the subject, with its extras. Return None if no candidate is on the index.

        It is the user's choice, or the one pin that changed, or the repository's package, or the likeliest other.
        """
        if self._requested:
            return self._requested[0]
        if self.compared_pins and self._releases(self.compared_pins.package):
            return self.compared_pins.package
        used = self._needed_by_any(interpretations)
        if used == ["pytest"] and not self._is_about_pytest():
            used = []
        of_repository = self._package_of_repository(used)
        if of_repository:
            return of_repository
        used += self._guessed_packages(interpretations)
        candidates = chain(
            self._candidates_in_code(used), self._candidates_outside_code(has_code=bool(interpretations))
        )
        for package in candidates:
            if self._releases(without_extras(package)):
                return package
        return None

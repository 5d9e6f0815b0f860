"""Which packages a report's script needs, and which of them is the subject. No name is guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...recipe import spelling
from ...recipe.spelling import bare
from ..modules import distributions
from ..script import Script
from .obstacles import CannotRun
from .report import Report
from .shell import installs
from .versions import listed_versions


@dataclass(frozen=True)
class Packages:
    subject: str
    """With its extras."""
    modules: tuple[str, ...]
    """The subject's."""
    others: tuple[str, ...]


def distribution_of(module: str, report: Report) -> str | None:
    """From the table, or else a package of that name that the report installs, lists or was filed against."""
    installed = {canonicalize_name(Requirement(line).name): Requirement(line).extras for line in installs(report.text)}
    name = distributions().get(module)
    own = canonicalize_name(module)
    named = {*installed, *listed_versions(report.text), canonicalize_name(report.filed.repository or "-")}
    if not name and (
        own in named
        or re.search(rf"(?i)\b{re.escape(module).replace('_', '[-_]')}\b[ `=v]+(version )?\d+\.\d", report.page.prose)
    ):
        name = own
    name = name or next((one for one in (f"py{own}", f"python-{own}") if one in installed), None)
    if module == "cv2":
        # Four distributions have this module.
        name = next((one for one in sorted(named) if re.fullmatch(r"opencv(-contrib)?-python(-headless)?", one)), name)
    extras = installed.get(canonicalize_name(bare(name or "-")))
    return spelling.package(f"{bare(name)}[{','.join(extras)}]") if name and extras else name


def _frames(report: Report) -> list[str]:
    """The installed modules that its tracebacks pass through."""
    return re.findall(r"(?m)^(?!.*<module '|\w*Error).*-packages[/\\](\w+)", report.text)


def _suspicion(name: str, modules: Sequence[str], report: Report) -> float:
    spelled = "|".join(re.sub(r"[-_.]", "[-_.]", one) for one in (name, *modules))
    word = rf"(?i)(?<![\w-])({spelled})(?![\w-])"
    frames = _frames(report)
    repository = canonicalize_name(report.filed.repository or "-")
    signs = {
        8.0: re.sub(r"^(python-|py-?)|-(py|python)$", "", repository) in (name, *modules) or repository == name,
        4.0: re.search(word + r"\W+v?\d", report.page.title),
        3.1: re.search(rf"(?i)\b({spelled})\.show_versions|^\W*({spelled}) version\W*$", report.text, re.M),
        2.6: bool(frames) and frames[0] in modules,
        2.5: re.search(word, report.page.title),
        2.4: len({found[2] for found in re.finditer(word + r"[\s`=:v]+(\d[\d.]*\d)", report.page.prose)}) > 1,
        2.2: any(frame in modules for frame in frames),
        2.0: re.search(word + r"[\s`=:v]+(version\W+)?\d+\.\d", report.page.prose),
        1.0: next((one for one in listed_versions(report.text) if one not in ("python", "os")), None) == name,
        0.5: re.search(word, report.page.prose),
    }
    # These are more often the stage than the culprit.
    return sum(weight for weight, found in signs.items() if found) - (
        1.5 if name in ("numpy", "pytest", "typing-extensions") else 0
    )


def packages_of(report: Report, script: Script, given: Sequence[str]) -> Packages:
    """`given` are the packages that the user named, the subject first. Raises CannotRun if a module is unknown."""
    found: dict[str, list[str]] = {name: [] for name in given}
    unknown = []
    for module in (*script.imports, *(["pytest"] if script.is_test else ())):
        named = next((one for one in given if bare(one) == canonicalize_name(module)), None)
        name = named or distribution_of(module, report)
        if name:
            found.setdefault(next((one for one in found if bare(one) == bare(name)), name), []).append(module)
        else:
            unknown.append(module)
    # A formatter or a linter only reads the file that it is given.
    only_read = script.is_shell and not re.search(rb"python|pytest", script.source)
    if unknown and not given and not (only_read and found):
        raise CannotRun(
            f"it imports `{unknown[0]}` without that module's code, or the package that has it (--with names one)"
        )
    for line in installs(report.text):
        name = canonicalize_name(Requirement(line).name)
        if script.is_shell and name not in map(bare, found) and name != "pip":
            found[name] = []
    # "X 3.0.5 breaks Y" is about a package that the script may never name.
    for word in re.findall(r"([\w-]+)[ =]+v?\d+\.\d", report.page.title) if found else ():
        name = canonicalize_name(word)
        if name in distributions().values() and name not in map(bare, found):
            found[name] = [module for module, home in distributions().items() if home == name]
    if not found:
        raise CannotRun("its code imports no package; say which one to vary with --with")
    # One that the script does not import, and that a traceback does not reach, is a dependency to blame at most.
    reached = {*script.imports, *_frames(report)}
    suspects = [name for name in found if reached.intersection(found[name])] if _frames(report) else []
    by_signs = max(suspects or found, key=lambda name: _suspicion(bare(name), found[name], report))
    subject = given[0] if given else by_signs
    return Packages(subject, tuple(found[subject]), tuple(name for name in found if name != subject))

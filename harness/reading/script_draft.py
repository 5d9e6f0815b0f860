"""The draft of a script: its packages come from the flags, its own header or the reporter's `pip freeze`."""

from dataclasses import replace

from packaging.specifiers import SpecifierSet

from .. import plan
from ..errors import InputError
from ..model.python import AUTO, OLDEST_MINOR, release_day
from ..model.release import ReleaseLookup, ReleaseMap
from ..recipe import spelling
from ..recipe.files import Files
from ..recipe.requirements import applicable
from .draft import Draft, Range, safe_name
from .freeze import providers
from .script import Script
from .wishes import Wishes, packages_named

_FEW_RELEASES = 10
_MOST_MINORS = 30


def _declared(script: Script, frozen: dict[str, str]) -> dict[str, str]:
    lines = applicable(str(script.path), script.requirements, f"{script.python or 3.12}.0", "x86_64")
    declared = packages_named(lines)
    named = set(map(spelling.bare, declared))
    return declared | {name: frozen[name] for name in providers(script.imports, frozen) if name not in named}


def _asked(script: Script, wishes: Wishes, declared: dict[str, str]) -> dict[str, tuple[str, ...]]:
    asked: dict[str, tuple[str, ...]] = {}
    for line in wishes.packages:
        ((name, wanted),) = packages_named([line]).items()
        asked[name] = (*asked.get(name, ()), wanted)
    if not asked and declared:
        name, wanted = next(iter(declared.items()))
        asked[name] = (wanted, "latest") if spelling.is_exact(wanted) else (wanted,)
    if not asked:
        example = script.imports[0] if script.imports else "click>=8.2"
        raise InputError(f"{script.path}: say which package to vary, as in --with '{example}'")
    return asked


def _narrowed(wanted: str, known: ReleaseMap, is_alone: bool) -> Range:
    """Cut a long history to the newest patch of each minor release, back to the days of the oldest Python."""
    versions = list(SpecifierSet("" if wanted == "*" else wanted).filter(known))
    if len(versions) <= _FEW_RELEASES:
        return Range((wanted,))
    since = release_day(f"3.{OLDEST_MINOR}")
    recent = [one for one in versions if not (day := known[one].published) or day >= since] or versions
    minors = {(one.major, one.minor) for one in recent}
    return Range((f">={recent[0]}",), "minors" if 2 < len(minors) <= _MOST_MINORS and is_alone else str(_FEW_RELEASES))


def draft_of(script: Script, wishes: Wishes, releases: ReleaseLookup) -> Draft:
    frozen, settings = wishes.frozen, Files(script.path.parent)
    declared, matrix = _declared(script, frozen), {}
    asked = _asked(script, wishes, declared)
    for name, ranges in asked.items():
        theirs = frozen.get(spelling.bare(name))
        wanted = (f">={theirs}",) if ranges == ("*",) and theirs else ranges
        is_alone = list(asked.values()).count(("*",)) == 1
        is_open = ranges == ("*",) and not wishes.pick
        matrix[name] = (
            _narrowed(wanted[0], releases(spelling.bare(name)), is_alone) if is_open else Range(wanted, wishes.pick)
        )
    try:
        if script.is_test:
            settings.add_pytest_settings(script.path.name)
    except ValueError as error:
        raise InputError(f"{script.path}: {error}") from None
    draft = Draft(
        name=safe_name(script.path.stem),
        probe=script.source,
        kind="test" if script.is_test else "script",
        imports=script.imports,
        matrix=matrix,
        pins=declared,
        python=(script.python or AUTO,),
        beside=settings.content,
    )
    draft, symptom = wishes.applied_to(draft, script.path.parent), dict(wishes.symptom)
    if wishes.compares and "than" not in symptom:
        symptom["than"] = min(plan.matrix(draft.recipe(), releases, ""), key=lambda cell: cell.order).version
    return replace(draft, symptom=symptom or draft.symptom)

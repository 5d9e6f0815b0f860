"""What a record keeps of its recipe."""

from contextlib import suppress
from pathlib import Path

from ..judge import symptoms
from ..model.record import About
from ..recipe.load import Recipe

_LARGEST_QUOTED = 64 << 10


def _quotable(content: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig") if len(content) <= _LARGEST_QUOTED and b"\0" not in content else None
    return None


def about(recipe: Recipe) -> About:
    spec, path, here = recipe.spec, recipe.path.resolve(), Path.cwd()
    probes = {recipe.probe_of(change).file for change in (None, *spec.controls, *spec.workarounds.values())}
    small = sum(map(len, recipe.files.values())) <= _LARGEST_QUOTED
    return About(
        title=spec.title,
        source=spec.source,
        cause=spec.cause,
        notes=spec.notes,
        unconfirmed=spec.unconfirmed,
        symptoms=tuple(map(symptoms.in_words, spec.symptom)),
        hangs=any(symptom.hangs for symptom in spec.symptom),
        warns=any(symptom.warns for symptom in spec.symptom),
        workarounds=tuple(spec.workarounds),
        launchers=spec.launcher,
        # Below the root or the home folder's parent, a relative path would still give away the user's name.
        path=path.relative_to(here).as_posix()
        if path.is_relative_to(here) and here not in Path.home().parents
        else None,
        files={name: _quotable(content) if small or name in probes else None for name, content in recipe.files.items()},
    )

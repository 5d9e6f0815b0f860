"""What a record keeps of its recipe."""

import os
from contextlib import suppress
from pathlib import Path

from harness.base.errors import InputError
from harness.base.model.record import About, Record
from harness.base.model.values import digest
from harness.judge import symptoms
from harness.recipes.load import Recipe
from harness.recipes.seal import probe_digest

_LARGEST_QUOTED = 64 << 10


def _quotable(content: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig") if len(content) <= _LARGEST_QUOTED and b"\0" not in content else None
    return None


def _home(recipe: Recipe) -> str:
    return digest(str(recipe.path.resolve()))[:12]


def about(recipe: Recipe) -> About:
    spec, path, here = recipe.spec, recipe.path.resolve(), Path.cwd()
    probes = {
        recipe.probe_of(change).file for change in (None, *spec.controls, *spec.workarounds.values(), spec.prepare)
    }
    small = sum(map(len, recipe.files.values())) <= _LARGEST_QUOTED
    # Below the root or the home folder's parent, a relative path would still give away the user's name.
    below_here = path.is_relative_to(here) and here not in Path.home().parents
    return About(
        title=spec.title,
        source=spec.source,
        cause=spec.cause,
        notes=spec.notes,
        unconfirmed=spec.unconfirmed,
        unchecked=spec.unchecked,
        supplied=spec.supplied,
        probe_digest=probe_digest(recipe),
        symptoms=tuple(map(symptoms.in_words, spec.symptom)),
        statements=tuple(dict.fromkeys(part.statement for part in spec.judged if part.statement)),
        hangs=any(symptom.hangs for symptom in spec.symptom),
        warns=any(symptom.warns for symptom in spec.symptom),
        workarounds=tuple(spec.workarounds),
        launchers=spec.launcher,
        threshold=(spec.compares.slower or spec.compares.more_memory) if spec.compares else None,
        prepares=bool(spec.prepare),
        probe=spec.probe.file,
        original=_quotable(recipe.original) if recipe.original else None,
        recipe_text=_quotable(recipe.text)
        if recipe.system_packages or spec.services or spec.inputs or spec.prepare
        else None,
        path=path.relative_to(here).as_posix() if below_here else None,
        home=None if below_here else _home(recipe),
        pins=tuple(name if pin in ("*", "latest") else f"{name} {pin}" for name, pin in spec.pins.items()),
        files={name: _quotable(content) if small or name in probes else None for name, content in recipe.files.items()},
    )


def _is_its_record(record: Record, recipe: Recipe) -> bool:
    old, new = record.about, about(recipe)
    if old.path and os.path.isfile(old.path):
        copy = Path(old.path).read_bytes() == recipe.path.read_bytes() and old.files == new.files
        return copy or recipe.path.samefile(old.path)
    if old.home == _home(recipe) or (old.path and recipe.path.resolve().as_posix().endswith("/" + old.path)):
        return True
    # It was moved, or the record came from another machine.
    alike = (old.files, old.symptoms) == (new.files, new.symptoms) or (old.title and old.title == new.title)
    return record.subject == recipe.subject and bool(alike or not (old.path or old.home))


def check_owner(record: Record, recipe: Recipe, folder: Path) -> None:
    """Raise InputError if the record is that of another recipe with the same name."""
    if record.cells and not _is_its_record(record, recipe):
        whose = record.about.path or f"another recipe, about {record.subject}"
        raise InputError(
            f"{folder} holds the results of {whose}, and {recipe.path} has the same name. "
            "Rename one of them, or give this one a folder of its own with --results"
        )

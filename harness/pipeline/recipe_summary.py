"""What a record keeps of its recipe, and how that tells whose record it is."""

import os
from pathlib import Path

from harness.base.errors import InputError
from harness.base.model.record import About, Record
from harness.base.model.values import digest
from harness.judge.symptoms import format_symptom
from harness.recipes.load import Recipe
from harness.recipes.seal import probe_digest

_MOST_QUOTED_BYTES = 64 << 10


def summarise_recipe(recipe: Recipe) -> About:
    """Return what pages need of a recipe, so that they can be written from the record alone."""
    spec = recipe.spec
    path = _relative_path(recipe)
    home = None if path else _path_digest(recipe)
    original = _as_text(recipe.original) if recipe.original else None
    is_simulated = "cuda-sim" in spec.variant and "cpu" not in spec.variant
    needs_resources = any((recipe.system_packages, spec.services, spec.inputs, spec.prepare))
    harness_compares = spec.needs_recorder or bool(spec.baseline_override)
    recipe_text = _as_text(recipe.text) if needs_resources or is_simulated or harness_compares else None
    return About(
        title=spec.title,
        source=spec.source,
        cause=spec.cause,
        notes=spec.notes,
        unconfirmed=spec.unconfirmed,
        unchecked=spec.unchecked,
        supplied=spec.supplied,
        probe_digest=probe_digest(recipe),
        symptoms=tuple(format_symptom(symptom) for symptom in spec.symptom),
        statements=tuple(dict.fromkeys(part.statement for part in spec.symptoms_and_expected if part.statement)),
        hangs=any(symptom.hangs for symptom in spec.symptom),
        warns=any(symptom.warns for symptom in spec.symptom),
        workarounds=tuple(spec.workarounds),
        launchers=spec.launcher,
        threshold=_threshold(recipe),
        prepares=bool(spec.prepare),
        probe=spec.probe.file,
        original=original,
        recipe_text=recipe_text,
        only_needs_simulation=is_simulated and not needs_resources,
        only_needs_comparison=harness_compares and not needs_resources,
        stand_ins=tuple(str(declared.hub) for declared in spec.inputs if declared.tiny),
        path=path,
        home=home,
        pins=tuple(_format_pin(name, pin) for name, pin in spec.pins.items()),
        files=_quoted_files(recipe),
    )


def _as_text(content: bytes) -> str | None:
    """Decode a file, unless it is large or binary."""
    if len(content) > _MOST_QUOTED_BYTES or b"\0" in content:
        return None
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None


def _quoted_files(recipe: Recipe) -> dict[str, str | None]:
    """Return the text of each file. If they are large together, only the probes are quoted."""
    probes = {probe.file for probe in recipe.probes.values()}
    quotes_all = sum(len(content) for content in recipe.files.values()) <= _MOST_QUOTED_BYTES
    texts: dict[str, str | None] = dict.fromkeys(recipe.files)
    for name, content in recipe.files.items():
        if quotes_all or name in probes:
            texts[name] = _as_text(content)
    return texts


def _threshold(recipe: Recipe) -> float | None:
    symptom = recipe.spec.comparison_symptom
    if not symptom:
        return None
    return symptom.slower or symptom.more_memory


def _format_pin(name: str, pin: str) -> str:
    if pin in ("*", "latest"):
        return name
    return f"{name} {pin}"


def _relative_path(recipe: Recipe) -> str | None:
    """Return the recipe's path from the working folder, if it lies below that and the path is safe to publish."""
    path = recipe.path.resolve()
    here = Path.cwd()
    # From the root or from /home, even a relative path would give away the user's name.
    if not path.is_relative_to(here) or here in Path.home().parents:
        return None
    return path.relative_to(here).as_posix()


def _path_digest(recipe: Recipe) -> str:
    return digest(str(recipe.path.resolve()))[:12]


def check_record_belongs_to(recipe: Recipe, record: Record, folder: Path) -> None:
    """Raise InputError if the record in `folder` is that of another recipe with the same name."""
    if record.cells and not _is_record_of(recipe, record):
        owner = record.about.path or f"another recipe, about {record.subject}"
        raise InputError(
            f"{folder} holds the results of {owner}, and {recipe.path} has the same name. "
            "Rename one of them, or give this one a folder of its own with --results"
        )


def _is_record_of(recipe: Recipe, record: Record) -> bool:
    stored = record.about
    current = summarise_recipe(recipe)
    if stored.path and os.path.isfile(stored.path):
        is_copy = Path(stored.path).read_bytes() == recipe.path.read_bytes() and stored.files == current.files
        return is_copy or recipe.path.samefile(stored.path)
    if stored.home == _path_digest(recipe):
        return True
    if stored.path and recipe.path.resolve().as_posix().endswith("/" + stored.path):
        return True

    # The recipe was moved, or the record came from another machine.
    if record.subject != recipe.subject:
        return False
    has_same_content = stored.files == current.files and stored.symptoms == current.symptoms
    has_same_title = bool(stored.title) and stored.title == current.title
    has_no_location = not stored.path and not stored.home
    return has_same_content or has_same_title or has_no_location

"""Save the shrunk probe in its recipe. A copy of what it replaces is kept, and other recipes are not changed."""

import re
from contextlib import suppress
from pathlib import PurePosixPath

from harness.base.errors import InputError
from harness.base.host.disk import back_up, write_atomically
from harness.recipes import Recipe, parse_recipe
from harness.recipes.load import is_used_by_another_recipe


def check_savable(recipe: Recipe) -> None:
    """Raise an error now, before any run, if the shrunk probe could not be saved."""
    probe = recipe.spec.probe.file
    if isinstance(recipe.spec.files, dict) and probe in recipe.spec.files:
        raise recipe.error(
            ("files",), "--save cannot replace a probe that is written inside the recipe; move it to a file of its own"
        )
    imports_probe = re.compile(rf"(?m)^\s*(from|import)\s.*\b{re.escape(PurePosixPath(probe).stem)}\b".encode())
    importers = [name for name, content in recipe.files.items() if name != probe and imports_probe.search(content)]
    if importers and is_used_by_another_recipe(recipe.path, probe):
        raise recipe.error(
            ("probe",), f"--save would rename {probe}, which another recipe uses, but {importers[0]} imports it"
        )


def _unused_probe_name(recipe: Recipe) -> PurePosixPath:
    """Return NAME_small.py, or NAME_small_2.py if that exists, and so on."""
    probe = PurePosixPath(recipe.spec.probe.file)
    stem = re.sub(r"\W", "_", recipe.name) + "_small"
    name = probe.with_stem(stem)
    number = 1
    while (recipe.path.parent / name).exists():
        number += 1
        name = probe.with_stem(f"{stem}_{number}")
    return name


def _save_under_new_name(recipe: Recipe, content: bytes) -> str:
    """Write the probe to a new file, and make the recipe use that. Return a note for the user."""
    old_name = str(PurePosixPath(recipe.spec.probe.file))
    new_name = _unused_probe_name(recipe)
    path = recipe.path.parent / new_name
    write_atomically(path, content)
    back_up(path, recipe.files[old_name])

    recipe_text = recipe.path.read_bytes()
    back_up(recipe.path, recipe_text)
    mention = rf"(?<![\w./-])(\./)?{re.escape(old_name)}(?![\w.])".encode()
    write_atomically(recipe.path, re.sub(mention, str(new_name).encode(), recipe_text))
    return f"Another recipe uses {old_name} too, so the shrunk probe was saved as {path}, which this recipe now uses."


def _overwrite_probe(recipe: Recipe, content: bytes) -> str:
    """Replace the probe's file. Return a note for the user."""
    path = recipe.path.parent / recipe.spec.probe.file
    # The file is read again, since it may have been edited while the attempts ran.
    copy = back_up(path, path.read_bytes())
    write_atomically(path, content)
    return f"Saved as {path}. The previous probe was kept as {copy}."


def _remove_unneeded_pins(*, original: Recipe, shrunk: Recipe) -> bool:
    """Remove the unneeded pins from the recipe's file, and return whether that was done.

    Only whole lines are removed, so that comments and layout stay. The file is left alone if that would change
    anything else, or if it was edited meanwhile.
    """
    pin_lines = {original.document.line(("pins", pin)) for pin in original.spec.pins if pin not in shrunk.spec.pins}
    if not pin_lines or original.path.read_bytes() != original.text:
        return False
    lines = original.text.splitlines(keepends=True)
    edited = b"".join(line for number, line in enumerate(lines, 1) if number not in pin_lines)
    with suppress(InputError):
        if parse_recipe(edited, original.path).spec == shrunk.spec:
            write_atomically(original.path, edited)
            return True
    return False


def save_shrunk(*, original: Recipe, shrunk: Recipe) -> list[str]:
    """Write the shrunk probe and pins to disk. Return notes for the user on what was changed."""
    notes = []
    if _remove_unneeded_pins(original=original, shrunk=shrunk):
        notes.append(f"Removed the pins that the probe does not need from {original.path}.")
    probe = original.spec.probe.file
    content = shrunk.files[probe]
    if content == original.files[probe]:
        return notes
    if is_used_by_another_recipe(original.path, probe):
        notes.append(_save_under_new_name(original, content))
    else:
        notes.append(_overwrite_probe(original, content))
    return notes

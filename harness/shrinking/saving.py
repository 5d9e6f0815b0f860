"""Make the small probe the recipe's. Whatever it replaces is kept, and other recipes are left as they are."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import PurePosixPath

from harness.base.errors import InputError
from harness.base.host.disk import keep_copy, write_atomically
from harness.recipes import Recipe, parse_recipe
from harness.recipes.load import is_shared


def check_savable(recipe: Recipe) -> None:
    if isinstance(recipe.spec.files, dict) and recipe.spec.probe.file in recipe.spec.files:
        raise recipe.error(("files",), "--save needs a probe that is a file of its own")
    probe = recipe.spec.probe.file
    imports = re.compile(rf"(?m)^\s*(from|import)\s.*\b{re.escape(PurePosixPath(probe).stem)}\b".encode())
    users = [name for name, content in recipe.files.items() if name != probe and imports.search(content)]
    if users and is_shared(recipe.path, probe):
        raise recipe.error(
            ("probe",), f"--save would rename {probe}, which another recipe uses, but {users[0]} imports it"
        )


def _save_apart(recipe: Recipe, content: bytes) -> str:
    old = PurePosixPath(recipe.spec.probe.file)
    stem = re.sub(r"\W", "_", recipe.name)
    names = (old.with_stem(f"{stem}_small{f'_{number}' * (number > 1)}") for number in count(1))
    new = next(name for name in names if not (recipe.path.parent / name).exists())
    write_atomically(probe := recipe.path.parent / new, content)
    keep_copy(probe, recipe.files[str(old)])
    keep_copy(recipe.path, text := recipe.path.read_bytes())
    mention = rf"(?<![\w./-])(\./)?{re.escape(str(old))}(?![\w.])".encode()
    write_atomically(recipe.path, re.sub(mention, str(new).encode(), text))
    return f"Another recipe uses {old} too, so this one now has {probe}."


def _without_spare_pins(original: Recipe, small: Recipe) -> Iterator[str]:
    """Take the pins that are not needed out of the recipe's file.

    A pin is taken out only where it has a line to itself, so that comments and layout stay.
    """
    gone = {original.document.line(("pins", pin)) for pin in original.spec.pins if pin not in small.spec.pins}
    edited = b"".join(line for at, line in enumerate(original.text.splitlines(keepends=True), 1) if at not in gone)
    with suppress(InputError):
        if (
            gone
            and original.path.read_bytes() == original.text
            and parse_recipe(edited, original.path).spec == small.spec
        ):
            write_atomically(original.path, edited)
            yield f"Took the spare packages out of {original.path}."


def save_small(original: Recipe, small: Recipe) -> Iterator[str]:
    name = original.spec.probe.file
    yield from _without_spare_pins(original, small)
    if original.files[name] == small.files[name]:
        return
    if is_shared(original.path, name):
        yield _save_apart(original, small.files[name])
        return
    # It is read again, since it may have been edited while the attempts ran.
    kept = keep_copy(probe := original.path.parent / name, probe.read_bytes())
    write_atomically(probe, small.files[name])
    yield f"Saved as {probe}. What was there is now {kept}."

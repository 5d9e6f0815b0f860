"""Write a Markdown file unless it is the user's. Ours end with a hash of their text, so that an edit shows too."""

import itertools
import os
import re
from pathlib import Path

from harness.base.host.disk import write_if_changed
from harness.base.model.values import digest
from harness.base.progress import Progress

_SEAL = re.compile(r"\n<!-- Drawn by repro-harness \((\w+)\)\. Once edited, this file is left alone\. -->\s*\Z")


def _is_ours(path: Path) -> bool:
    if not os.path.lexists(path):
        return True
    text = path.read_text("utf-8", "replace") if path.is_file() else "?"
    if seal := _SEAL.search(text):
        return seal[1] == digest(text[: seal.start()])[:8]
    return not text.strip()


def remove_unless_theirs(path: Path) -> None:
    if _is_ours(path):
        path.unlink(missing_ok=True)


def write_unless_theirs(path: Path, text: str, progress: Progress) -> str:
    """Write a page, unless the user has a file of that name, and return the name under which it was written."""
    target = path
    for number in itertools.count(1):
        if _is_ours(target):
            break
        target = path.with_name(f"{path.stem}.repro{number if number > 1 else ''}.md")
    if target != path:
        progress.notice(f"{path} is not as the harness wrote it, so it is left alone; ours is {target.name}.")
    seal = f"\n<!-- Drawn by repro-harness ({digest(text)[:8]}). Once edited, this file is left alone. -->\n"
    write_if_changed(target, (text + seal).encode())
    return target.name

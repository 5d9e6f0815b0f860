"""Write and remove generated Markdown files without touching the user's own.

A generated file ends with a checksum of its text. If that is missing or wrong, the user wrote or edited the file.
"""

import os
import re
from pathlib import Path

from harness.base.host.disk import write_if_changed
from harness.base.model.values import digest
from harness.base.progress import Progress

# Files that earlier releases wrote must still match, so this wording cannot change.
_FOOTER = "\n<!-- Drawn by repro-harness ({checksum}). Once edited, this file is left alone. -->\n"
_FOOTER_PATTERN = re.compile(
    r"\n<!-- Drawn by repro-harness \((?P<checksum>\w+)\)\. Once edited, this file is left alone\. -->\s*\Z"
)


def _checksum(text: str) -> str:
    return digest(text)[:8]


def _may_overwrite(path: Path) -> bool:
    """Say whether the file is missing, empty, or exactly as we generated it."""
    if not os.path.lexists(path):
        return True
    if not path.is_file():
        return False
    text = path.read_text("utf-8", "replace")
    footer = _FOOTER_PATTERN.search(text)
    if footer:
        return footer["checksum"] == _checksum(text[: footer.start()])
    return not text.strip()


def remove_generated(path: Path) -> None:
    """Delete a generated file under any name that `write_generated` gave it, unless the user wrote or edited it."""
    for candidate in (path, *path.parent.glob(f"{path.stem}.repro*.md")):
        if _may_overwrite(candidate):
            candidate.unlink(missing_ok=True)


def write_generated(path: Path, text: str, progress: Progress) -> str:
    """Write a generated file, and return its name.

    If README.md is the user's, the file becomes README.repro.md, or README.repro2.md, and so on.
    """
    target = path
    attempt = 0
    while not _may_overwrite(target):
        attempt += 1
        number = str(attempt) if attempt > 1 else ""
        target = path.with_name(f"{path.stem}.repro{number}.md")
    if target != path:
        progress.notice(f"{path} was written or edited by somebody else, so the new page is in {target.name}.")
    content = text + _FOOTER.format(checksum=_checksum(text))
    write_if_changed(target, content.encode())
    return target.name

"""What keeps a report from being run, as one sentence that can be pasted back to the reporter."""

import re
from collections.abc import Sequence

from ...errors import InputError
from ...text import listed
from .blocks import Page


class CannotRun(InputError):
    def __init__(self, missing: str) -> None:
        super().__init__(f"This report cannot be run: {missing}.")


_TOOLS = {
    "valgrind": r"(?m)^==\d+== .*(lost|Invalid|uninitialised)",
    "a sanitizer build": r"(Address|Thread|Leak|UndefinedBehavior)Sanitizer",
}
_GPU = re.compile(r"""\.cuda\(|['"](cuda|mps|gpu)(:\d)?['"]|\bimport cupy""")
_WINDOWS = re.compile(r"""\b(import|from) (winreg|msvcrt|win32\w+|winsound)\b|\bwindll\b""")


def check_page(page: Page) -> None:
    """Raises CannotRun for a report that has no code, or whose symptom only another tool shows."""
    for tool, mark in _TOOLS.items():
        if any(re.search(mark, block.text) for block in page.blocks):
            raise CannotRun(
                f"its symptom shows only under {tool}; a script that fails or prints a wrong value by itself is missing"
            )
    if any(block.kind in ("python", "session", "shell") for block in page.blocks):
        return
    if any(block.kind == "fragment" for block in page.blocks):
        raise CannotRun("its code is a fragment; a whole script that shows the bug is missing")
    if page.has_image:
        raise CannotRun("it has a screenshot and no code; a whole script that shows the bug is missing, as text")
    raise CannotRun("it has no code; a whole script that shows the bug is missing")


def uses_undefined(names: Sequence[str]) -> str:
    quoted = listed(f"`{name}`" for name in names[:4])
    return f"its code is a fragment that uses {quoted} without defining it; a whole script is missing"


def check_code(code: str) -> None:
    code = re.sub(r"(?m)#.*", "", code)
    if _WINDOWS.search(code):
        raise CannotRun("its code needs Windows, and runs are on Linux")
    if _GPU.search(code) and "is_available" not in code:
        raise CannotRun("its code needs a GPU; a script that shows the bug on a CPU is missing")


def other_platform(page: Page) -> str | None:
    """The reporter's, which may be why a run shows nothing."""
    text = page.prose + "".join(block.text for block in page.blocks)
    marks = {
        "Windows": r"\bWindows\b|\b[A-Z]:\\|\bwin32\b",
        "macOS": r"(?i)\b(macos|darwin|os ?x)\b",
        "a GPU": r"\b(CUDA|GPU)\b",
    }
    return next((name for name, mark in marks.items() if re.search(mark, text)), None)

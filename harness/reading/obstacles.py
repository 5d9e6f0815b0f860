"""What keeps a report from being run, as one sentence that can be pasted back to the reporter."""

import re
from collections.abc import Sequence

from ..errors import InputError
from ..text import listed
from .parsed import Parsed
from .reading import Reading

_TOOLS = {
    "valgrind": r"(?m)^==\d+== .*(lost|Invalid|uninitialised)",
    "a sanitizer build": r"(Address|Thread|Leak|UndefinedBehavior)Sanitizer",
}
_GPU = re.compile(r"""\.cuda\(|['"](cuda|mps|gpu)(:\d)?['"]|\bimport cupy""")
_WINDOWS = re.compile(r"""\b(import|from) (winreg|msvcrt|win32\w+|winsound)\b|\bwindll\b""")
_PLATFORMS = {
    "Windows": r"\bWindows\b|\b[A-Z]:\\|\bwin32\b",
    "macOS": r"(?i)\b(macos|darwin|os ?x)\b",
    "a GPU": "CUDA|GPU",
}


class Declined(InputError):
    def __init__(self, missing: str, advice: str = "") -> None:
        """`missing` is for the reporter, and `advice` for the user."""
        super().__init__(f"This report cannot be run: {missing}." + (f"\n{advice}" if advice else ""))
        self.missing = missing


def needs_a_tool(parsed: Parsed) -> str | None:
    for tool in (tool for tool, mark in _TOOLS.items() if re.search(mark, parsed.own_text)):
        return f"its symptom shows only under {tool}; a script that fails or prints a wrong value by itself is missing"
    return None


def lacks_code(parsed: Parsed) -> str:
    if any(block.language.startswith("py") and "Traceback" not in block.text for block in parsed.blocks):
        return "its code is a fragment; a whole script that shows the bug is missing"
    if re.search(r"!\[|<img ", parsed.own_text):
        return "it has a screenshot and no code; a whole script that shows the bug is missing, as text"
    return "it has no code; a whole script that shows the bug is missing"


def uses_undefined(names: Sequence[str]) -> str:
    quoted = listed(f"`{name}`" for name in names[:4])
    return f"its code is a fragment that uses {quoted} without defining it; a whole script is missing"


def needs_a_machine(reading: Reading) -> str | None:
    code = re.sub(r"(?m)#.*", "", reading.source)
    if _WINDOWS.search(code):
        return "its code needs Windows, and runs are on Linux"
    if _GPU.search(code) and "is_available" not in code:
        return "its code needs a GPU; a script that shows the bug on a CPU is missing"
    return None


def other_platform(parsed: Parsed) -> str | None:
    """The reporter's, which may be why a run shows nothing."""
    return next((name for name, mark in _PLATFORMS.items() if re.search(mark, parsed.own_text)), None)

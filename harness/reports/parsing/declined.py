"""What keeps a report from being run, as one sentence that can be pasted back to the reporter."""

import re
from collections.abc import Sequence

from harness.base.errors import InputError
from harness.base.text import listed, one_line
from harness.recipes.syntax.statements import dedented, mended, syntax_error

from .interpretation import Interpretation
from .parsed import ParsedReport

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
        """Say why a report cannot be run. `missing` is for the reporter, and `advice` for the user."""
        super().__init__(f"This report cannot be run: {missing}." + (f"\n{advice}" if advice else ""))
        self.missing = missing


def needs_a_tool(parsed: ParsedReport) -> str | None:
    for tool in (tool for tool, mark in _TOOLS.items() if re.search(mark, parsed.own_text)):
        return f"its symptom shows only under {tool}; a script that fails or prints a wrong value by itself is missing"
    return None


def does_not_parse(parsed: ParsedReport) -> str | None:
    """Say where a block of the report's own has a syntax error, if it is meant as Python."""
    for block in (one for one in parsed.blocks if one.number and one.post in parsed.first_posts):
        code = dedented(mended(block.text).split("\n"))
        is_python = block.language.startswith("py") or (not block.language and re.match(r"import |from ", code))
        is_output = re.search(r"(?m)^\s*(>>>|In ?\[|Traceback|File \"|[\w.]+(Error|Warning)\b)", code)
        # A print statement of Python 2 is read as the value that it shows.
        error = syntax_error(re.sub(r"(?m)^print +(?=\w)", "", code)) if is_python and not is_output else None
        if error and not any(command.block is block for command in parsed.commands):
            line = one_line(error.text or "", 80)
            return f"line {error.lineno} of {block.place} has a syntax error ({one_line(error.msg)}): `{line}`"
    return None


def lacks_code(parsed: ParsedReport) -> str:
    if broken := does_not_parse(parsed):
        return broken
    if attached := re.search(r"\[([\w .-]{1,80}\.(?:py|ipynb|zip)(?:\.txt)?)\]\(https?://", parsed.own_text):
        return f"its code is in the attachment `{attached[1]}`, which is not fetched; the script is missing, as text"
    if re.search(r"!\[|<img ", parsed.own_text):
        return "it has a screenshot and no code; a whole script that shows the bug is missing, as text"
    return "it has no code; a whole script that shows the bug is missing"


def uses_undefined(names: Sequence[str]) -> str:
    quoted = listed(f"`{name}`" for name in names[:4])
    return f"its code is a fragment that uses {quoted} without defining it; a whole script is missing"


def needs_a_machine(interpretation: Interpretation) -> str | None:
    code = re.sub(r"(?m)#.*", "", interpretation.source)
    if _WINDOWS.search(code):
        return "its code needs Windows, and runs are on Linux"
    if _GPU.search(code) and "is_available" not in code:
        return "its code needs a GPU; a script that shows the bug on a CPU is missing"
    return None


def other_platform(parsed: ParsedReport) -> str | None:
    """Name the reporter's platform if it is not ours, which may be why a run shows nothing."""
    return next((name for name, mark in _PLATFORMS.items() if re.search(mark, parsed.own_text)), None)

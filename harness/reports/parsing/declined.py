"""The reasons why a report cannot be run. Each is one sentence that can be pasted back to the reporter.

A reason asks for a script only if the report has none. Otherwise it says what is wrong with the report's code.
`repro triage` stores a digest of the reason, so rewording one makes it edit the comments that give that reason.
"""

import re
from collections.abc import Iterable, Sequence

from harness.base.errors import InputError
from harness.base.text import listed, one_line
from harness.recipes.syntax.names import names_read_by
from harness.recipes.syntax.statements import dedented, syntax_error
from harness.recipes.syntax.typography import fix_typography

from .blocks import Block
from .gpu_code import needs_other_gpus
from .interpretation import Interpretation
from .parsed import ParsedReport

# Tools that a run does not have, each with a pattern for its output.
_TOOL_OUTPUTS = {
    "valgrind": r"(?m)^==\d+== .*(lost|Invalid|uninitialised)",
    "a sanitizer build": r"(Address|Thread|Leak|UndefinedBehavior)Sanitizer",
}
_PLATFORM_MENTIONS = {
    "Windows": r"\bWindows\b|\b[A-Z]:\\|\bwin32\b",
    "macOS": r"(?i)\b(macos|darwin|os ?x)\b",
    "a GPU": "CUDA|GPU",
}
_USES_WINDOWS = re.compile(r"""\b(import|from) (winreg|msvcrt|win32\w+|winsound)\b|\bwindll\b""")
_HAS_PROMPT_OR_TRACEBACK = re.compile(r"(?m)^\s*(>>>|In ?\[|Traceback|File \"|[\w.]+(Error|Warning)\b)")
# "[repro.py.txt](https://...)"
_ATTACHED_CODE = re.compile(r"\[(?P<name>[\w .-]{1,80}\.(?:py|ipynb|zip)(?:\.txt)?)\]\(https?://")
_IMAGE = re.compile(r"!\[|<img ")
_MAX_QUOTED_LENGTH = 80
_MAX_NAMES_LISTED = 4


class Declined(InputError):
    """A report cannot be run. `missing` tells the reporter why, and `advice` tells the user what to do."""

    def __init__(self, missing: str, advice: str = "") -> None:
        message = f"This report cannot be run: {missing}."
        if advice:
            message += f"\n{advice}"
        super().__init__(message)
        self.missing = missing


def missing_tool_reason(parsed: ParsedReport) -> str | None:
    """Return a reason to decline a report whose symptom shows only under a tool such as valgrind."""
    for tool, pattern in _TOOL_OUTPUTS.items():
        if re.search(pattern, parsed.main_text):
            return (
                f"its symptom shows only under {tool}, which is not available in the sandbox; "
                "the code must fail or print a wrong value without that"
            )
    return None


def _syntax_error_in(block: Block) -> SyntaxError | None:
    """Return the syntax error in a block, if the block is meant as a Python script."""
    code = dedented(fix_typography(block.text).split("\n"))
    is_python = block.is_marked_as_python or (not block.language and code.startswith(("import ", "from ")))
    if not is_python or _HAS_PROMPT_OR_TRACEBACK.search(code):
        return None
    # Python 2's `print x` is read as `x`, so it is not an error.
    return syntax_error(re.sub(r"(?m)^print +(?=\w)", "", code))


def _first_syntax_error(parsed: ParsedReport, blocks: Iterable[Block]) -> str | None:
    for block in blocks:
        if not block.is_fenced:
            continue
        error = _syntax_error_in(block)
        if error and not any(command.block is block for command in parsed.commands):
            location = f"line {error.lineno} of block {block.number} of {block.post.name}"
            line = one_line(error.text or "", _MAX_QUOTED_LENGTH)
            return f"{location} has a syntax error ({one_line(error.msg)}): `{line}`"
    return None


def syntax_error_reason(parsed: ParsedReport) -> str | None:
    """Return a reason to decline a report that has a syntax error in a Python block of a main post."""
    return _first_syntax_error(parsed, filter(parsed.is_in_main_post, parsed.blocks))


def _why_code_cannot_run(parsed: ParsedReport) -> str | None:
    """Say what is wrong with the Python of a report from which no program could be made. None if it has no Python."""
    codes = [step.code for step in parsed.steps if step.kind == "typed"]
    if not codes:
        return None
    for name in ("self", "cls"):
        if any(name in names_read_by(code) for code in codes):
            return f"its code is a fragment that uses `{name}` outside a method, so it cannot run by itself"
    return "it has code, but no program that runs by itself could be made from that"


def no_program_reason(parsed: ParsedReport) -> str:
    """Return the reason to decline a report in which no program was found. Code in a comment counts too."""
    code_problem = _first_syntax_error(parsed, parsed.blocks) or _why_code_cannot_run(parsed)
    if code_problem:
        return code_problem
    reporters_text = "\n".join(block.text for block in parsed.blocks if parsed.is_by_reporter(block.post))
    attachment = _ATTACHED_CODE.search(reporters_text)
    if attachment:
        return f"its code is in the attachment `{attachment['name']}`, which is not downloaded; paste that code as text"
    if _IMAGE.search(parsed.main_text):
        return "it has a screenshot and no code; a whole script that shows the bug is missing, as text"
    return "it has no code; a whole script that shows the bug is missing"


def undefined_names_reason(names: Sequence[str]) -> str:
    """Return the reason to decline a report whose code uses these names without defining them."""
    quoted = listed(f"`{name}`" for name in names[:_MAX_NAMES_LISTED])
    pronoun = "it" if len(names) == 1 else "them"
    return f"its code is a fragment that uses {quoted} without defining {pronoun}; add what defines {pronoun}"


def missing_machine_reason(interpretation: Interpretation) -> str | None:
    """Return a reason to decline a program that needs Windows, or a GPU that cannot be simulated."""
    code = re.sub(r"(?m)#.*", "", interpretation.source)
    if _USES_WINDOWS.search(code):
        return "its code needs Windows, and runs are on Linux"
    if needs_other_gpus(interpretation):
        return "its code needs a GPU, and reports are run on a CPU; change the code so that it shows the bug there"
    return None


def other_platform(parsed: ParsedReport, among: Iterable[str] = tuple(_PLATFORM_MENTIONS)) -> str | None:
    """Name the reporter's platform if it differs from that of the runs, which may be why they show nothing."""
    for platform in among:
        if re.search(_PLATFORM_MENTIONS[platform], parsed.main_text):
            return platform
    return None

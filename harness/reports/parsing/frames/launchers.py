"""`torchrun` and `accelerate launch`: take the launcher and the script's arguments from the report's command."""

import re
from dataclasses import replace

from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.shell import split_command

# "torchrun --nproc_per_node 2 train.py --lr 0.1"
_LAUNCH_COMMAND = re.compile(
    r"\b(?P<program>torchrun|torch\.distributed\.(?:run|launch)|accelerate launch)\b"
    r"(?P<arguments>(?:[^\n`]|\\\n){0,400})"
)
_RANKS_OPTION = re.compile(r"--(?:nproc[-_]per[-_]node|num[-_]processes)[ =](?P<ranks>\d{1,4})")
_DEFAULT_RANKS = 2
_MAX_RANKS = 4


def _find_launch_command(text: str) -> re.Match[str] | None:
    """Find the first launcher that is followed by a script or an option, and so is not just mentioned."""
    for command in _LAUNCH_COMMAND.finditer(text):
        if re.search(r"\.py\b|--\w", command["arguments"]):
            return command
    return None


def _rank_count(arguments: str) -> int:
    option = _RANKS_OPTION.search(arguments)
    if not option:
        return _DEFAULT_RANKS
    return min(max(int(option["ranks"]), 1), _MAX_RANKS)


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    command = _find_launch_command(parsed.report.text)
    if not command:
        return interpretations
    ranks = _rank_count(command["arguments"])
    tools: tuple[str, ...]
    if command["program"].startswith("accelerate"):
        launcher = f"accelerate:{ranks}"
        tools = ("accelerate", "torch")
    else:
        launcher = f"torchrun:{ranks}"
        tools = ("torch",)
    _, _, after_script = command["arguments"].partition(".py ")
    script_arguments = tuple(split_command(after_script.replace("\\\n", " ")))
    return [
        replace(interpretation, launcher=launcher, args=script_arguments, tools=tools)
        for interpretation in interpretations
        if not interpretation.is_shell
    ]

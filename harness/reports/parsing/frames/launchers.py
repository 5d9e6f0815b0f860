"""`torchrun` and `accelerate launch`: the report's command gives the launcher, and the script's arguments."""

import re
from dataclasses import replace

from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.shell import words_of

_LAUNCH = re.compile(r"\b(torchrun|torch\.distributed\.(?:run|launch)|accelerate launch)\b((?:[^\n`]|\\\n){0,400})")
_RANKS = re.compile(r"--(?:nproc[-_]per[-_]node|num[-_]processes)[ =](\d+)")
_MOST_RANKS = 4


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    lines = [found for found in _LAUNCH.finditer(parsed.report.text) if re.search(r"\.py\b|--\w", found[2])]
    if not lines:
        return interpretations
    program, rest = lines[0].groups()
    ranks = min(max(int(found[1][:4]), 1), _MOST_RANKS) if (found := _RANKS.search(rest)) else 2
    launcher = f"{'accelerate' if program.startswith('accelerate') else 'torchrun'}:{ranks}"
    args = tuple(words_of(rest.partition(".py ")[2].replace("\\\n", " ")))
    tools = ("accelerate", "torch") if launcher.startswith("accelerate") else ("torch",)
    return [replace(one, launcher=launcher, args=args, tools=tools) for one in interpretations if not one.is_shell]

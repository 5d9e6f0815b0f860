"""SymPy: its own console draws formulas in two dimensions, so a session that was pasted from there needs that too."""

import re

from harness.reports.reading.parsed import Parsed
from harness.reports.reading.reading import Reading

_DRAWN = re.compile(r"[\u221a\u22c5\u239b-\u23ad\u2500\u2502\u2571\u2572]")


def frame(parsed: Parsed, subject: str, readings: list[Reading]) -> list[Reading]:
    def is_drawn(reading: Reading) -> bool:
        return any(_DRAWN.search(step.result) and not re.search("print|pretty", step.code) for step in reading.steps)

    start = ["import sympy", "sympy.init_printing(use_unicode=True)"]
    return [one.adding(start) if subject == "sympy" and not one.is_shell and is_drawn(one) else one for one in readings]

"""SymPy: its own console draws formulas in two dimensions, so a session that was pasted from there needs that too."""

import re

from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport

_DRAWN = re.compile(r"[\u221a\u22c5\u239b-\u23ad\u2500\u2502\u2571\u2572]")


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    def is_drawn(interpretation: Interpretation) -> bool:
        return any(
            _DRAWN.search(step.result) and not re.search("print|pretty", step.code) for step in interpretation.steps
        )

    start = ["import sympy", "sympy.init_printing(use_unicode=True)"]
    return [
        one.adding(start) if subject == "sympy" and not one.is_shell and is_drawn(one) else one
        for one in interpretations
    ]

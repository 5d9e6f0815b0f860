"""SymPy: its console draws formulas in two dimensions, so a session that was pasted from there must do so too."""

import re

from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport

# The root sign, the multiplication dot, pieces of tall brackets, and lines.
_DRAWING_CHARACTER = re.compile(r"[\u221a\u22c5\u239b-\u23ad\u2500\u2502\u2571\u2572]")
_ENABLE_DRAWING = ("import sympy", "sympy.init_printing(use_unicode=True)")


def _is_from_sympy_console(interpretation: Interpretation) -> bool:
    """Say whether a result is drawn although its statement did not ask for that."""
    if interpretation.is_shell:
        return False
    return any(
        _DRAWING_CHARACTER.search(step.result) and not re.search("print|pretty", step.code)
        for step in interpretation.steps
    )


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    if subject != "sympy":
        return interpretations
    framed = []
    for interpretation in interpretations:
        if _is_from_sympy_console(interpretation):
            framed.append(interpretation.with_statements(_ENABLE_DRAWING))
        else:
            framed.append(interpretation)
    return framed

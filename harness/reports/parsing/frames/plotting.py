"""Matplotlib: draw the figures. Without a screen they are never drawn, and many errors come only then."""

import re
from dataclasses import replace

from harness.recipes.syntax.names import undefined_names
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.steps import Step

_DRAW_ALL_FIGURES = "for number in plt.get_fignums():\n    plt.figure(number).canvas.draw()"
_USES_PLOTTING = re.compile(r"\b(matplotlib|seaborn|plt\.|sns\.)")


def _with_figures_drawn(interpretation: Interpretation) -> Interpretation:
    """Define `fig` and `ax` if the report assumes them, and draw after each block and each `show()`."""
    undefined = undefined_names([step.code for step in interpretation.steps])
    if "ax" in undefined or "fig" in undefined:
        interpretation = interpretation.with_statements(["fig, ax = plt.subplots()"])
    if "plt" not in interpretation.source:
        return interpretation
    steps = []
    for step, next_step in zip(interpretation.steps, [*interpretation.steps[1:], None], strict=True):
        steps.append(step)
        ends_block = step.kind == "typed" and (not next_step or next_step.block is not step.block)
        if ends_block or re.search(r"\.(show|pause)\(", step.code):
            steps.append(Step(_DRAW_ALL_FIGURES, "shown", step.block))
    return replace(interpretation, steps=tuple(steps))


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    framed = []
    for interpretation in interpretations:
        plots = subject in ("matplotlib", "seaborn") or _USES_PLOTTING.search(interpretation.source)
        if plots and interpretation.steps and not interpretation.is_shell:
            framed.append(_with_figures_drawn(interpretation))
        else:
            framed.append(interpretation)
    return framed

"""Without a screen, matplotlib picks a backend that shows nothing. But many errors only come when a figure is drawn."""

import re
from dataclasses import replace

from harness.recipes.syntax.names import undefined_names
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.steps import Step

_DRAW = "for number in plt.get_fignums():\n    plt.figure(number).canvas.draw()"


def _without_a_screen(interpretation: Interpretation) -> Interpretation:
    if (
        not interpretation.is_shell
        and {"ax", "fig"} & undefined_names([step.code for step in interpretation.steps]).keys()
    ):
        interpretation = interpretation.adding(["fig, ax = plt.subplots()"])
    steps = []
    for step, following in zip(interpretation.steps, [*interpretation.steps[1:], None], strict=True):
        steps.append(step)
        ends_block = step.kind == "typed" and (not following or following.block is not step.block)
        if (
            not interpretation.is_shell
            and (ends_block or re.search(r"\.(show|pause)\(", step.code))
            and "plt" in interpretation.source
        ):
            steps.append(Step(_DRAW, "shown", step.block))
    return replace(interpretation, steps=tuple(steps))


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    def plots(interpretation: Interpretation) -> bool:
        return subject in ("matplotlib", "seaborn") or bool(
            re.search(r"\b(matplotlib|seaborn|plt\.|sns\.)", interpretation.source)
        )

    return [_without_a_screen(one) if plots(one) and one.steps else one for one in interpretations]

"""Without a screen, matplotlib picks a backend that shows nothing. But many errors only come when a figure is drawn."""

import re
from dataclasses import replace

from harness.reports.reading.modules import undefined_names
from harness.reports.reading.parsed import Parsed
from harness.reports.reading.reading import Reading
from harness.reports.reading.steps import Step

_DRAW = "for number in plt.get_fignums():\n    plt.figure(number).canvas.draw()"


def _without_a_screen(reading: Reading) -> Reading:
    if not reading.is_shell and {"ax", "fig"} & undefined_names([step.code for step in reading.steps]).keys():
        reading = reading.adding(["fig, ax = plt.subplots()"])
    steps = []
    for step, following in zip(reading.steps, [*reading.steps[1:], None], strict=True):
        steps.append(step)
        ends_block = step.kind == "typed" and (not following or following.block is not step.block)
        if (
            not reading.is_shell
            and (ends_block or re.search(r"\.(show|pause)\(", step.code))
            and "plt" in reading.source
        ):
            steps.append(Step(_DRAW, "shown", step.block))
    return replace(reading, steps=tuple(steps))


def frame(parsed: Parsed, subject: str, readings: list[Reading]) -> list[Reading]:
    def plots(reading: Reading) -> bool:
        return subject in ("matplotlib", "seaborn") or bool(
            re.search(r"\b(matplotlib|seaborn|plt\.|sns\.)", reading.source)
        )

    return [_without_a_screen(one) if plots(one) and one.steps else one for one in readings]

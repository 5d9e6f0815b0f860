"""What a comparison of optimizer steps gives."""

from dataclasses import dataclass

from harness.base.model.training import Divergence, ErrorCurve

# A record keeps the errors of at most about this many steps.
_MAX_CURVE_STEPS = 200


class NotComparable(Exception):
    """The runs cannot tell. `reason` is a cell's: "noise", or "unobserved" if something was not recorded."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


@dataclass(frozen=True)
class TrainingResult:
    """Whether and where the numbers differ."""

    detail: str
    divergence: Divergence | None = None
    curve: ErrorCurve | None = None


def thinned(curve: ErrorCurve, divergence: Divergence | None) -> ErrorCurve:
    """Keep evenly spaced steps of a long curve, its last step, and the two on each side of the divergence."""
    stride = 1 + len(curve.steps) // _MAX_CURVE_STEPS
    kept = {error.step for error in (*curve.steps[::stride], *curve.steps[-1:])}
    if divergence:
        kept.update((divergence.step - 1, divergence.step))
    return ErrorCurve(steps=tuple(error for error in curve.steps if error.step in kept), tolerance=curve.tolerance)

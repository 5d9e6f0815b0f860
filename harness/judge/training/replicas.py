"""`differs: ranks`: find the first step after which a weight that should be the same on several ranks is not."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from harness.base.model.observation import Run
from harness.base.model.training import Divergence, ErrorCurve, Piece, StepError
from harness.base.text import count, one_line

from .assembly import Trace, WholeStep, estimate_norm, joined, require_steps, subtract, trace_of
from .errors import relative
from .result import NotComparable, TrainingResult, thinned

# Replicas do the same arithmetic, so they agree to the last bit in any dtype.
_TOLERANCE = 1e-6


class _Drift(NamedTuple):
    """How far one rank's piece is from the first rank's that holds the same."""

    error: float
    name: str
    ranks: tuple[int, int]


def _drifts(pieces_by_rank: Iterable[tuple[int, Iterable[Piece]]]) -> dict[Hashable, _Drift]:
    """Return the largest drift of each piece that several ranks hold."""
    holders = defaultdict(list)
    for rank, pieces in pieces_by_rank:
        for piece in pieces:
            holders[piece.name, piece.shape, piece.part, piece.replicas].append((rank, piece))
    drifts: dict[Hashable, _Drift] = {}
    for key, ((first_rank, first), *others) in holders.items():
        if others:
            drifts[key] = max(_Drift(_error(piece, first), first.name, (first_rank, rank)) for rank, piece in others)
    return drifts


def _error(piece: Piece, reference: Piece) -> float:
    if not math.isfinite(piece.square_sum) and not math.isfinite(reference.square_sum):
        return 0.0
    difference = estimate_norm(subtract(piece.projections, reference.projections))
    return relative(difference, math.sqrt(abs(reference.square_sum)))


def _unwrapped_and_unequal_at_start(step: WholeStep, tolerance: float) -> dict[Hashable, _Drift]:
    """Return the pieces that may be shards which the script has made by hand."""
    unwrapped = [(own.rank, [piece for piece in own.starts if piece.replicas is None]) for own in step.by_rank]
    return {key: drift for key, drift in _drifts(unwrapped).items() if drift.error > tolerance}


def _explain(drift: _Drift, step: WholeStep, tolerance: float) -> str:
    def differs(drifts: dict[Hashable, _Drift]) -> bool:
        return any(other.name == drift.name and other.error > tolerance for other in drifts.values())

    name = one_line(drift.name)
    if differs(_drifts((own.rank, own.starts) for own in step.by_rank)):
        return f"Their starting weights of {name} differ."
    if differs(_drifts((own.rank, own.gradients) for own in step.by_rank)):
        return f"Their gradients of {name} are not averaged: each rank has its own."
    if len({own.learning_rates for own in step.by_rank}) > 1:
        return "Their learning rates differ."
    return f"Their gradients of {name} are the same, but its weights are not."


def _check_all_were_compared(trace: Trace, doubtful: dict[Hashable, _Drift], expected_ranks: int) -> None:
    if doubtful:
        name = one_line(max(doubtful.values()).name)
        detail = (
            f"{name} starts with other values on each rank, and no wrapper such as DDP says if it should be the same"
        )
        raise NotComparable("unobserved", detail)
    if expected_ranks > 1 and all(len(step.by_rank) == 1 for step in trace.values()):
        raise NotComparable("unobserved", "only one rank took optimizer steps, so nothing was compared")
    pieces = [piece for step in trace.values() for own in step.by_rank for piece in own.weights]
    if all((piece.replicas or "").startswith("only ") for piece in pieces):
        raise NotComparable("unobserved", "every step was inside DDP's no_sync, where the ranks may differ")


def compare_ranks(run: Run, *, preparation: Run | None = None, tolerance: float | None = None) -> TrainingResult:
    """Compare the ranks of one run. Raises NotComparable if it cannot tell."""
    tolerance = tolerance or _TOLERANCE
    trace = trace_of(run)
    require_steps(trace, "it")
    if preparation:
        trace = joined(trace_of(preparation), trace)

    doubtful: dict[Hashable, _Drift] = {}
    errors = []
    divergence = None
    detail = "no weight is held by more than one rank"
    for number, step in trace.items():
        doubtful |= _unwrapped_and_unequal_at_start(step, tolerance)
        drifts = _drifts((own.rank, own.weights) for own in step.by_rank)
        worst = max((drift for key, drift in drifts.items() if key not in doubtful), default=None)
        if not worst:
            continue
        errors.append(StepError(step=number, weights=worst.error))
        if worst.error > tolerance and not divergence:
            divergence = Divergence(step=number, what="weights", tensor=worst.name, error=worst.error)
            first, second = worst.ranks
            when = "after" if number == 1 or number - 1 in trace else "no later than after"
            detail = f"Ranks {first} and {second} differ {when} step {number}. {_explain(worst, step, tolerance)}"
    if not divergence:
        _check_all_were_compared(trace, doubtful, run.expected_ranks)
        if errors:
            detail = f"the ranks agree over {count(max(trace), 'step')}"
    curve = thinned(ErrorCurve(steps=tuple(errors), tolerance=tolerance), divergence) if errors else None
    return TrainingResult(detail, divergence, curve)

"""Number the steps of a run's processes, and put their pieces together into whole tensors."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from harness.base.model.observation import Run
from harness.base.model.training import Piece, Step
from harness.base.text import one_line
from harness.inside.events import MAX_SAMPLE_HASHES

from .result import NotComparable


@dataclass(frozen=True)
class Tensor:
    """The summary of a whole tensor. The distance of two summaries estimates that of their tensors."""

    shape: tuple[int, ...]
    projections: tuple[float, ...]
    norm: float

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.norm)


def subtract(first: Sequence[float], second: Sequence[float]) -> tuple[float, ...]:
    return tuple(left - right for left, right in zip(first, second, strict=False))


def estimate_norm(projections: Sequence[float]) -> float:
    return math.hypot(*projections) / math.sqrt(max(1, len(projections)))


# For each name, the tensor as each set of replicas holds it. Under DDP on two ranks, there are two.
Tensors = dict[str, list[Tensor]]


def _add_up(pieces: Sequence[Piece]) -> Tensor:
    first = pieces[0]
    if not math.isclose(sum(piece.size for piece in pieces), math.prod(first.shape)):
        detail = f"the ranks' shards of {one_line(first.name)} do not make up the whole tensor"
        raise NotComparable("unobserved", detail)
    projections = tuple(map(sum, zip(*(piece.projections for piece in pieces), strict=False)))
    return Tensor(first.shape, projections, norm=math.sqrt(abs(sum(piece.square_sum for piece in pieces))))


def _assemble(pieces: Iterable[Piece]) -> Tensors:
    by_name: dict[str, dict[str, list[Piece]]] = defaultdict(lambda: defaultdict(list))
    for piece in pieces:
        if piece.size:
            by_name[piece.name][piece.part].append(piece)
    tensors = {}
    for name, by_part in by_name.items():
        replica_count = max(map(len, by_part.values()))
        tensors[name] = [
            _add_up([replicas[position % len(replicas)] for replicas in by_part.values()])
            for position in range(replica_count)
        ]
    return tensors


@dataclass(frozen=True)
class WholeStep:
    """One optimizer step, as all the ranks that took it saw it."""

    by_rank: tuple[Step, ...]

    @cached_property
    def starts(self) -> Tensors:
        return _assemble(piece for step in self.by_rank for piece in step.starts)

    @cached_property
    def gradients(self) -> Tensors:
        return _assemble(piece for step in self.by_rank for piece in step.gradients)

    @cached_property
    def weights(self) -> Tensors:
        return _assemble(piece for step in self.by_rank for piece in step.weights)

    @property
    def first(self) -> Step:
        return self.by_rank[0]

    @property
    def samples(self) -> tuple[str, list[int]] | None:
        """The form of the step's samples, and their smallest hashes. None if they are not known."""
        forms = {step.sample_form for step in self.by_rank}
        if len(forms) > 1 or "" in forms:
            return None
        hashes = {number for step in self.by_rank for number in step.sample_hashes}
        return forms.pop(), sorted(hashes)[:MAX_SAMPLE_HASHES]


# A run's steps by their number, in order. A long run has a gap before its last step.
Trace = dict[int, WholeStep]


def trace_of(run: Run) -> Trace:
    """Return a run's steps. A rank's count goes on in the process that follows it, as after a restart."""
    processes_by_rank = defaultdict(list)
    for steps in run.training:
        obstacle = next((step.unobserved for step in steps if step.unobserved), None)
        if obstacle:
            raise NotComparable("unobserved", f"the optimizer steps could not be recorded: {one_line(obstacle)}")
        if steps:
            processes_by_rank[steps[0].rank].append(steps)

    by_number = defaultdict(list)
    for _, processes in sorted(processes_by_rank.items()):
        processes.sort(key=lambda steps: steps[0].time)
        if any(earlier[-1].time > later[0].time for earlier, later in pairwise(processes)):
            raise NotComparable("unobserved", "several processes trained at once, and were not ranks of one group")
        offset = 0
        for steps in processes:
            for step in steps:
                by_number[offset + step.number].append(step)
            offset += steps[-1].number
    return {number: WholeStep(tuple(steps)) for number, steps in sorted(by_number.items())}


def joined(earlier: Trace, later: Trace) -> Trace:
    """Return the steps of two runs, of which the second continues the first."""
    offset = max(earlier, default=0)
    return earlier | {offset + number: step for number, step in later.items()}


def require_steps(trace: Trace, who: str) -> None:
    if not any(step.first.weights for step in trace.values()):
        raise NotComparable("unobserved", f"{who} took no step of a torch.optim optimizer, so nothing was compared")

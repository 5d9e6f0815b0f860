"""What a run showed of its optimizer steps, and how two trainings differ. inside/training writes the steps."""

from typing import Literal

from .values import value


@value
class Piece:
    """A summary of the part of a tensor that one process holds."""

    name: str
    shape: tuple[int, ...]
    """The shape of the whole tensor."""
    part: str
    """Says which part it is. Processes that hold the same one are replicas, and different ones add up."""
    size: float
    """How many elements it stands for."""
    replicas: str | None = None
    """Names the ranks on which a wrapper keeps it the same. None if no wrapper says so."""
    projections: tuple[float, ...]
    square_sum: float


@value
class Step:
    """One optimizer step of one process."""

    number: int
    """Its position in that process, from 1. After a size limit, only the last step is kept."""
    unobserved: str | None = None
    """What kept it from being recorded. The other fields are then empty."""
    rank: int = 0
    time: float = 0
    optimizer: str = ""
    """The name of the optimizer's class."""
    is_new_optimizer: bool = False
    learning_rates: tuple[float, ...] = ()
    dtypes: tuple[str, ...] = ()
    """Those in which the forward pass computed, and the ranks reduced."""
    weight_dtypes: tuple[str, ...] = ()
    sample_form: str = ""
    """The dtype and shape of each input of the first layer. Empty if they are unknown, or vary."""
    sample_hashes: tuple[int, ...] = ()
    starts: tuple[Piece, ...] = ()
    """The weights before the step, if the optimizer is new."""
    gradients: tuple[Piece, ...] = ()
    weights: tuple[Piece, ...] = ()
    """The weights after the step."""


@value
class Divergence:
    """The first optimizer step at which a training differs from its baseline, or one rank from another."""

    step: int
    what: Literal["gradients", "weights"]
    tensor: str
    """The parameter with the largest error."""
    error: float
    """The size of the difference, relative to that of the gradient, of the step's update, or of the ranks' weight."""


@value
class StepError:
    """The largest error of any parameter at one step."""

    step: int
    gradients: float | None = None
    weights: float


@value
class ErrorCurve:
    """The errors of a training, step by step."""

    steps: tuple[StepError, ...]
    tolerance: float

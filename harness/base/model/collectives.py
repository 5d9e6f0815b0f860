"""What a run showed of its ranks' collectives. inside/collectives/monitor.py writes these values."""

from typing import Literal

from .values import value


@value
class Frame:
    """A frame of an installed package. `file` is relative to site-packages."""

    file: str
    line: int
    function: str


@value
class Call:
    """One rank's part in a collective."""

    rank: int
    op: str | None
    """Its name in torch.distributed, such as "all_reduce". None if the rank ended without the call."""
    shapes: tuple[tuple[int, ...], ...] = ()
    dtype: str | None = None
    at: str | None = None
    """The probe's innermost line, such as "probe.py:12"."""
    root: int | None = None
    """The rank that the call names: its root, or the other side of a send or recv."""
    reduction: str | None = None
    group: tuple[int, ...] | None = None
    """The ranks of its group. None if that has them all."""
    frames: tuple[Frame, ...] = ()
    """The libraries' frames from the probe's line to the call."""


@value
class Collective:
    """The ranks' calls that were paired with each other, in the order of the ranks."""

    number: int
    """Its position among its group's collectives, from 1."""
    calls: tuple[Call, ...]


@value
class Desync(Collective):
    """The first collective on which the ranks disagree."""

    difference: Literal["operation", "dtype", "size", "root", "reduction", "ended", "order"]
    """What differs. With "ended", a rank ended without the call. With "order", each waits in another collective."""
    before: tuple[Collective, ...] = ()
    """The group's last few collectives before this one."""
    parted: Collective | None = None
    """An earlier collective that matched, although the ranks were out of step."""


@value
class Collectives:
    """What was recorded in a run in which processes formed a group."""

    desync: Desync | None = None
    unobserved: str | None = None
    """Why some calls could not be recorded."""

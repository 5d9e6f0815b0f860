"""The limits of a run, and the machine that it runs on."""

from harness.inside.events import HOME, SERVICES, STATE, WORK

from .values import value

# The user and group id in the container.
USER = 65532
HOSTNAME = "repro"
# What every sandbox guarantees, as the record states it.
ISOLATION = ("no network", "read-only root", "user 65532", "no capabilities", "no new privileges")

_EXTRA_WORK_BYTES = 40 << 20
_STATE_BYTES = 64 << 20


@value
class Machine:
    """The engine that runs the containers, and the hardware that it has."""

    engine: str
    version: str
    """The engine's version."""
    arch: str
    kernel: str
    cpus: int
    memory: int
    gpus: tuple[str, ...] = ()
    unenforced: tuple[str, ...] = ()
    """The limits that this engine cannot enforce here."""


@value
class Sandbox:
    """The resources that one run may use. Sizes are in bytes."""

    memory: int
    cpus: float
    pids: int
    """The limit on processes."""
    tmp: int
    """The size of /tmp."""
    shm: int
    """The size of /dev/shm."""
    gpus: tuple[str, ...] = ()
    for_services: int = 0
    """The part of `memory` that is for the recipe's services, and not for the probe."""

    @property
    def tmpfs(self) -> dict[str, int]:
        """The writable folders and their sizes."""
        sizes = {
            "/tmp": self.tmp,
            WORK: self.tmp + _EXTRA_WORK_BYTES,
            HOME: self.tmp,
            # The harness has its own folder, so that it can still report on a probe that fills the others.
            STATE: _STATE_BYTES,
        }
        if self.for_services:
            sizes[SERVICES] = self.for_services
        return sizes

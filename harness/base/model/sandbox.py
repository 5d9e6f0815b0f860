"""The confinement of a run, and the machine that it runs on."""

from harness.inside.events import HOME, SERVICES, STATE, WORK

from .values import value

USER = 65532


HOSTNAME = "repro"


ISOLATION = ("no network", "read-only root", "user 65532", "no capabilities", "no new privileges")


@value
class Machine:
    engine: str
    version: str
    arch: str
    kernel: str
    cpus: int
    memory: int
    gpus: tuple[str, ...] = ()
    unenforced: tuple[str, ...] = ()
    """The limits that this engine cannot enforce here."""


@value
class Sandbox:
    memory: int
    cpus: float
    pids: int
    tmp: int
    shm: int
    gpus: tuple[str, ...] = ()
    for_services: int = 0
    """The part of `memory` that is not the probe's."""

    @property
    def tmpfs(self) -> dict[str, int]:
        """The writable folders and their sizes. Ours is apart, so that a probe that fills its own is still heard."""
        own = {SERVICES: self.for_services} if self.for_services else {}
        return {"/tmp": self.tmp, WORK: self.tmp + (40 << 20), HOME: self.tmp, STATE: 64 << 20, **own}

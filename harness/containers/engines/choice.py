"""Pick the engine. A probe never runs unconfined."""

from harness.base.errors import EngineUnavailable, InputError
from harness.sources.clients import Sources

from .protocol import Engine

ENGINES = ("auto", "docker", "bubblewrap")


def open_engine(name: str, sources: Sources) -> Engine:
    name = sources.settings.engine if name == "auto" else name
    if name not in ENGINES:
        raise InputError(f'"{name}" is not an engine; use {", ".join(ENGINES)}')
    no_docker = None
    if name != "bubblewrap":
        from .docker import Docker

        try:
            return Docker(sources.cache, sources.stop, sources.settings.gpus, mounts=sources.settings.mounts)
        except EngineUnavailable as error:
            if name == "docker":
                raise EngineUnavailable(f"{error}. Start it, or use --engine bubblewrap") from None
            no_docker = error
    from .bubblewrap import Bubblewrap

    try:
        engine = Bubblewrap(sources)
    except EngineUnavailable as error:
        raise EngineUnavailable(f"{no_docker}, and {error}" if no_docker else str(error)) from None
    if no_docker:
        sources.progress.notice(
            f"{no_docker}. Using bubblewrap, which watches memory and processes but cannot cap them."
        )
    return engine

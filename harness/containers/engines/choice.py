"""Pick the engine. A probe never runs unconfined."""

from harness.base.errors import EngineUnavailable, InputError
from harness.sources.clients import Sources

from .protocol import Engine

ENGINES = ("auto", "docker", "bubblewrap")


def open_engine(name: str, sources: Sources) -> Engine:
    """Open the engine of that name. "auto" is REPRO_ENGINE if that is set, or else Docker, or else bubblewrap."""
    if name == "auto":
        name = sources.settings.engine
    if name not in ENGINES:
        raise InputError(f'"{name}" is not an engine; use {", ".join(ENGINES)}')
    if name == "bubblewrap":
        return _open_bubblewrap(sources)
    try:
        return _open_docker(sources)
    except EngineUnavailable as docker_error:
        if name == "docker":
            raise EngineUnavailable(f"{docker_error}. Start it, or use --engine bubblewrap") from None
        why_not_docker = str(docker_error)
    try:
        engine = _open_bubblewrap(sources)
    except EngineUnavailable as bubblewrap_error:
        raise EngineUnavailable(f"{why_not_docker}, and {bubblewrap_error}") from None
    sources.progress.notice(
        f"{why_not_docker}. Using bubblewrap, which watches memory and processes but cannot cap them."
    )
    return engine


# An engine's module is imported only when it is used, which keeps start-up short.
def _open_docker(sources: Sources) -> Engine:
    from .docker import open_docker

    return open_docker(sources)


def _open_bubblewrap(sources: Sources) -> Engine:
    from .bubblewrap import open_bubblewrap

    return open_bubblewrap(sources)

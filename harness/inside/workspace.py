"""Prepare the folder and the environment in which a run starts."""

from __future__ import annotations

import binascii
import os
import sys

from . import conditions
from .events import HOME, PATH, SIMULATED_GPUS_VARIABLE, SYSTEM, WORK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS")
_GPU_RUNTIME_VARIABLES = ("NVIDIA_", "LD_LIBRARY_PATH")
# How a script and a compiled program begin.
_EXECUTABLE_HEADERS = (b"#!", b"\x7fELF")


def system_environment() -> dict[str, str]:
    """Return the variables for an image with system packages.

    Their programs come last in PATH, so that they hide none of the base image's.
    """
    return {
        "PATH": f"{PATH}:{SYSTEM}/bin",
        "CPATH": f"{SYSTEM}/include",
        "LIBRARY_PATH": f"{SYSTEM}/lib",
        "PKG_CONFIG_PATH": f"{SYSTEM}/lib/pkgconfig",
    }


class _LimitedStdin:
    """The next `size` bytes of stdin. Reading further would block for ever, or take a part of the next request."""

    def __init__(self, size: int) -> None:
        self._remaining = size

    def read(self, size: int) -> bytes:
        chunk = sys.stdin.buffer.read(min(size, self._remaining))
        self._remaining -= len(chunk)
        return chunk


def _unpack_from_stdin(size: int) -> None:
    import tarfile

    stream: Any = _LimitedStdin(size)
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        # Nothing is filtered: the harness made this archive, from plain files and folders.
        archive.extraction_filter = lambda member, path: member
        archive.extractall(WORK)
    # tarfile may leave the archive's padding unread.
    while stream.read(1 << 20):
        pass


def _write_files(files: dict[str, str]) -> None:
    for name, base64_content in files.items():
        content = binascii.a2b_base64(base64_content)
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        with open(name, "wb") as file:
            file.write(content)
        if content.startswith(_EXECUTABLE_HEADERS):
            os.chmod(name, 0o755)


def _reset_environment(*, cpus: float, variant: str) -> None:
    # Engines add variables of their own, such as the host's proxy. Only those of the GPU runtime are kept.
    kept = {name: value for name, value in os.environ.items() if name.startswith(_GPU_RUNTIME_VARIABLES)}
    os.environ.clear()
    os.environ.update(kept)
    for name in _THREAD_VARIABLES:
        os.environ[name] = str(max(1, int(cpus)))
    os.environ.update(
        PATH=PATH,
        HOME=HOME,
        LANG="C.UTF-8",
        # So that what a rank has printed survives its crash.
        PYTHONUNBUFFERED="1",
        # Otherwise `load_dataset` contacts its server even for a local file.
        HF_UPDATE_DOWNLOAD_COUNTS="0",
        REPRO_VARIANT=variant,
    )
    if variant == "cuda":
        # Otherwise NCCL 2.24 to 2.26.4 needs the capability SYS_NICE, which a run does not have.
        os.environ["NCCL_CUMEM_HOST_ENABLE"] = "0"
    if os.path.isdir(SYSTEM):
        os.environ.update(system_environment())


def enter(request: dict[str, Any]) -> None:
    """Set up this process for a request: its limits, folder, files and environment.

    The files are removed from the request, so that they take no memory during the run.
    """
    conditions.establish()
    os.chdir(WORK)
    if request.get("archive_size"):
        _unpack_from_stdin(request["archive_size"])
    _write_files(request.pop("files"))
    earlier_files = request.pop("parcel", None)
    if earlier_files:
        from . import file_archive

        file_archive.unpack(earlier_files)
    _reset_environment(cpus=request["limits"]["cpus"], variant=request["variant"])
    if request.get("simulated_gpus"):
        os.environ[SIMULATED_GPUS_VARIABLE] = str(request["simulated_gpus"])
        # Otherwise transformers downloads custom kernels for every model on a GPU.
        os.environ["USE_HUB_KERNELS"] = "0"


def exit_with_the_harness() -> None:
    """Make this process exit when the harness does. The harness keeps stdin open for as long as it lives."""
    import threading

    def exit_at_end_of_stdin() -> None:
        while os.read(0, 4096):
            pass
        os._exit(1)

    threading.Thread(target=exit_at_end_of_stdin, daemon=True).start()

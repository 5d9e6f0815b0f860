"""The folder and the environment that a run starts in."""

from __future__ import annotations

import binascii
import os
import sys

from . import conditions
from .events import HOME, PATH, SYSTEM, WORK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS")


def system_environment() -> dict[str, str]:
    """Return the variables for an image with system packages.

    Their programs come last, so that they displace nothing of the base.
    """
    return {
        "PATH": f"{PATH}:{SYSTEM}/bin",
        "CPATH": f"{SYSTEM}/include",
        "LIBRARY_PATH": f"{SYSTEM}/lib",
        "PKG_CONFIG_PATH": f"{SYSTEM}/lib/pkgconfig",
    }


class _Limited:
    """The next bytes of stdin. Reading further would wait for ever, or take a part of the next request."""

    def __init__(self, size: int) -> None:
        self._left = size

    def read(self, most: int) -> bytes:
        piece = sys.stdin.buffer.read(min(most, self._left))
        self._left -= len(piece)
        return piece


def _unpack_from_stdin(size: int) -> None:
    import tarfile

    stream: Any = _Limited(size)
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        # The harness made this archive, of plain files and folders.
        archive.extraction_filter = lambda member, path: member
        archive.extractall(WORK)
    while stream.read(1 << 20):
        pass


def enter(request: dict[str, Any]) -> None:
    conditions.establish()
    os.chdir(WORK)
    if request.get("archive_size"):
        _unpack_from_stdin(request["archive_size"])
    for name, content in request.pop("files").items():
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        with open(name, "wb") as file:
            data = binascii.a2b_base64(content)
            file.write(data)
        if data.startswith((b"#!", b"\x7fELF")):
            os.chmod(name, 0o755)
    packed = request.pop("parcel", None)
    if packed:
        from . import file_archive

        file_archive.unpack(packed)
    # Engines add variables of their own, such as the host's proxy. Only those of the GPU runtime stay.
    kept = {name: value for name, value in os.environ.items() if name.startswith(("NVIDIA_", "LD_LIBRARY_PATH"))}
    os.environ.clear()
    os.environ.update(kept)
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(max(1, int(request["limits"]["cpus"])))))
    os.environ.update(
        PATH=PATH,
        HOME=HOME,
        LANG="C.UTF-8",
        # So that what a rank printed survives its crash.
        PYTHONUNBUFFERED="1",
        # Else `load_dataset` calls home even for a local file.
        HF_UPDATE_DOWNLOAD_COUNTS="0",
        REPRO_VARIANT=request["variant"],
    )

    if request["variant"] == "cuda":
        # NCCL 2.24 to 2.26.4 otherwise needs the capability SYS_NICE, which a run does not have.
        os.environ["NCCL_CUMEM_HOST_ENABLE"] = "0"
    if os.path.isdir(SYSTEM):
        os.environ.update(system_environment())


def end_with_the_harness() -> None:
    """Exit when the harness does. The harness keeps stdin open for as long as it lives."""
    import threading

    def wait() -> None:
        while os.read(0, 4096):
            pass
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()

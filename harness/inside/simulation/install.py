"""Start the simulation when torch has been imported. A .pth file calls this in every Python process of a run."""

from __future__ import annotations

import sys

from .. import hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_is_installed = False


def install() -> None:
    # In a virtual environment, Python reads each .pth file twice.
    global _is_installed
    if not _is_installed:
        _is_installed = True
        hooks.after_import("torch", _patch_torch)


def _patch_torch(torch: Any) -> None:
    from . import (
        autocast,
        collectives,
        cpu_build,
        cuda_api,
        data_parallel,
        dtensors,
        gaps,
        generators,
        legacy_types,
        streams,
        tensors,
        threads,
    )

    threading = sys.modules["threading"]
    if threading.current_thread() is not threading.main_thread():
        gaps.report("a first import of torch outside the main thread")
    # This comes first, since the others replace some of its stubs.
    gaps.install()
    for part in (
        cuda_api,
        streams,
        generators,
        tensors,
        legacy_types,
        autocast,
        collectives,
        data_parallel,
        cpu_build,
        dtensors,
        threads,
    ):
        part.install()
    hooks.after_import("deepspeed.ops.op_builder.builder", _answer_for_nvcc)


def _answer_for_nvcc(builder: Any) -> None:
    """DeepSpeed asks the CUDA toolkit for its version on import, if it sees a GPU, and fails without a toolkit."""
    major, minor = map(int, sys.modules["torch"].version.cuda.split(".")[:2])
    builder.installed_cuda_version = lambda name="": (major, minor)

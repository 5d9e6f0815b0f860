"""Find where a run on simulated GPUs left the simulation. Such a run says nothing about the bug, however it ended.

The container reports the gaps that it knows of. Any other shows as an error of the real CUDA, or of our own code.
"""

import re
from collections.abc import Iterator

from harness.base.model.observation import ObservedError, Rank, Run
from harness.base.text import one_line
from harness.inside.events import PROGRAMS

# What torch says when it asks the real driver. It counts wherever it is printed.
_NO_DRIVER = (
    r"Found no NVIDIA driver|Torch not compiled with CUDA|not linked with support for cuda|CUDA driver version is"
    r"|Cannot (initialize CUDA|access accelerator)|with arguments from the '\w*CUDA' backend|not simulated: "
)
_NO_DRIVER_IN_OUTPUT = re.compile(rf"({_NO_DRIVER}).*")
# The other texts count only in an error, since libraries also print some of them as a warning.
_NO_DRIVER_IN_ERROR = re.compile(
    rf"{_NO_DRIVER}|libcuda\.so|CUDA_HOME|\bnvcc\b|active drivers|NVML|cudaError"
    r"|must be (a CUDA tensor|on CUDA)|to be a CUDA tensor|\bSimulated[A-Z]\w+|_repro\.simulation"
)
_KERNEL_PACKAGE_FRAME = re.compile(
    r'File "[^"]*-packages/'
    r"(triton|flash_attn\w*|bitsandbytes|xformers|apex|cupy|(liger_)?kernels?|transformer_engine)/"
)
# The container leaves one of these frames in a traceback only if the error is its own fault.
_OWN_FRAME = f'File "{PROGRAMS}/_repro/simulation/'
_MAX_QUOTED_LENGTH = 200


def _errors_of(rank: Rank) -> Iterator[ObservedError]:
    yield from (*rank.exceptions, *rank.hidden_causes, *rank.strays)
    for statement in rank.statements:
        if statement.error:
            yield from (statement.error, *statement.causes)


def _gap_in_errors(rank: Rank) -> str | None:
    for error in _errors_of(rank):
        if _NO_DRIVER_IN_ERROR.search(error.message):
            return f"a call that fails with {error.name}: {one_line(error.message, _MAX_QUOTED_LENGTH)}"
    for traceback in (rank.traceback or "", *(statement.traceback for statement in rank.statements)):
        kernel_package = _KERNEL_PACKAGE_FRAME.search(traceback)
        if kernel_package:
            return f"a custom kernel of {kernel_package[1]}"
        if _OWN_FRAME in traceback:
            last_line = traceback.strip().rpartition("\n")[2]
            return f"a call that fails with {one_line(last_line, _MAX_QUOTED_LENGTH)}"
    return None


def find_gap(run: Run) -> str | None:
    """Name the first thing that a run reached and the simulation lacks, such as "CUDA graphs"."""
    if not run.simulated:
        return None
    for rank in run.ranks:
        if rank.gaps:
            return one_line(rank.gaps[0], _MAX_QUOTED_LENGTH)
    for rank in run.ranks:
        gap = _gap_in_errors(rank)
        if gap:
            return gap
    for output in (run.launcher_output, *(text for rank in run.ranks for text in (rank.stderr, rank.stdout))):
        printed = _NO_DRIVER_IN_OUTPUT.search(output)
        if printed:
            return f"a call that fails with {one_line(printed[0], _MAX_QUOTED_LENGTH)}"
    return None


def describe_gap(gap: str) -> str:
    return f"it needs a real GPU, since this is not simulated: {gap}"

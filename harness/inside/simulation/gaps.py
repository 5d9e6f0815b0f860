"""Report what the simulation cannot do. The host then gives the run no verdict, even if the error is caught."""

from __future__ import annotations

import os
import sys
from typing import Any, Callable, NoReturn

import torch

from .. import hooks
from ..events import RANK_VARIABLE, WORK
from ..watchers import watch

# These read the build, and need no driver.
_HARMLESS_FUNCTIONS = ("_cuda_getArchFlags", "_cuda_getCompiledVersion", "_cuda_isInBadFork", "_cuda_canUseCudnn")
_DRIVER_PREFIXES = ("_cuda_", "_accelerator_")
_RAW_STREAM = "a custom CUDA kernel"
_GRAPHS = "CUDA graphs"


class NotSimulated(RuntimeError):
    """The code has reached something that needs a real GPU."""


def report(what: str) -> None:
    """Tell the supervisor of a gap, such as "CUDA graphs". Outside a rank, as in `repro shell`, there is none."""
    watchers = watch.install() if RANK_VARIABLE in os.environ else None
    if watchers:
        watchers.channel.send_once("simulation_gap", {"what": what}, key=(what,))


def refuse(what: str) -> NoReturn:
    report(what)
    raise NotSimulated(f"not simulated: {what}")


def stub(what: str) -> Callable[..., NoReturn]:
    """Return a function that refuses every call."""

    def refuse_call(*_arguments: Any, **_keywords: Any) -> NoReturn:
        refuse(what)

    return refuse_call


def report_if_probe_asks(what: str) -> None:
    """Report a made-up figure if the probe's own code asks for it. Libraries only log such figures."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("torch.", __package__)):
        frame = frame.f_back
    if os.path.abspath(frame.f_code.co_filename).startswith(WORK + "/"):
        report(what)


def _watch_the_compiler(convert_frame: Any) -> None:
    # Dynamo calls this for each frame of a compiled function. Wrapping a model without calling it is no gap.
    convert_frame.CatchErrorsWrapper.__call__ = stub("torch.compile")


def install() -> None:
    """Make each of torch's ways into the driver a gap."""
    for name in dir(torch._C):
        if name.startswith(_DRIVER_PREFIXES) and name not in _HARMLESS_FUNCTIONS and callable(getattr(torch._C, name)):
            setattr(torch._C, name, stub(f"torch._C.{name}"))
    # Triton and bitsandbytes ask for the stream's address to launch a kernel.
    torch._C._cuda_getCurrentRawStream = stub(_RAW_STREAM)
    torch.cuda.CUDAGraph.__new__ = stub(_GRAPHS)
    for name in ("graph_pool_handle", "make_graphed_callables"):
        setattr(torch.cuda, name, stub(_GRAPHS))
    torch.cuda.cudart = stub("the CUDA runtime's own functions")
    torch.UntypedStorage._share_cuda_ = stub("sending a GPU tensor to another process")
    hooks.after_import("torch._dynamo.convert_frame", _watch_the_compiler)
    hooks.after_import("torch.utils.cpp_extension", _watch_extensions)


def _watch_extensions(cpp_extension: Any) -> None:
    cpp_extension._jit_compile = stub("building a C++ or CUDA extension")

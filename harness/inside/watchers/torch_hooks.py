"""Start the recorders of collectives and of optimizer steps, if the probe gets to use those parts of torch."""

from __future__ import annotations

import os
import sys

from .. import hooks
from ..events import COLLECTIVES, TRAINING, EventWriter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_RECORDER = __package__.rpartition(".")[0] + ".collectives.recorder"


def _why_torch_is_too_old() -> str | None:
    version = sys.modules["torch"].__version__
    if [int(part) for part in version.split(".")[:2]] < [2, 4]:
        return f"torch {version} is older than 2.4"
    return None


def _before_new_group(arguments: Any, keywords: dict[str, Any]) -> None:
    if not os.path.exists(COLLECTIVES):
        return
    try:
        obstacle = _why_torch_is_too_old()
        if not obstacle:
            from ..collectives import recorder

            recorder.before_new_group(arguments, keywords)
    except Exception as error:
        obstacle = repr(error)[:300]
    if obstacle:
        EventWriter(COLLECTIVES).send("unobserved", (os.getpid(), obstacle))


def _before_destroy(arguments: Any, keywords: dict[str, Any]) -> None:
    if _RECORDER in sys.modules:
        sys.modules[_RECORDER].before_destroy(arguments, keywords)


def _after_child_process(_arguments: Any, exit_code: int | None, _error: BaseException | None) -> None:
    if _RECORDER in sys.modules:
        sys.modules[_RECORDER].report_end(is_normal=exit_code == 0)


def _watch_process_groups(c10d: Any) -> None:
    hooks.observe(c10d, "_new_process_group_helper", before=_before_new_group)
    hooks.observe(c10d, "destroy_process_group", before=_before_destroy)
    hooks.after_import(
        "multiprocessing.process", lambda module: hooks.observe(module.BaseProcess, "_bootstrap", _after_child_process)
    )


def _watch_optimizers(torch: Any) -> None:
    obstacle = _why_torch_is_too_old()
    if obstacle:
        from ..training.step_files import StepWriter

        step = {"number": 1, "unobserved": obstacle}
        hooks.observe(torch.optim.Optimizer, "__init__", lambda *_: StepWriter(rank_count=1).write(step))
    else:
        from ..training import recorder

        recorder.install()


def install() -> None:
    hooks.after_import("torch.distributed.distributed_c10d", _watch_process_groups)
    if os.path.exists(TRAINING):
        hooks.after_import("torch", _watch_optimizers)

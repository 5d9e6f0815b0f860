"""torch's global hooks around each optimizer step and each forward pass. See `Step` in base/model/training.py.

A failure in here never reaches the probe. It marks the step as unobserved, and the run then gets no verdict.
"""

from __future__ import annotations

import os
import sys
import time
import weakref
from typing import Any, Callable

import torch

from .. import hooks
from . import models, parameters, pieces
from .forward import ForwardPasses, dtype_name
from .pieces import LocalParameter, Unobservable
from .step_files import StepWriter

# These take a step with zero gradients, only to make the optimizer's state.
_STATE_INITIALISERS = ("_init_optim_state", "initialize_optimizer_states")
_COLLECTIVE_RECORDER = __package__.rpartition(".")[0] + ".collectives.recorder"


class _Callers:
    """What the stack says about the optimizer step whose hook calls this."""

    def __init__(self) -> None:
        step_frame = sys._getframe(2)
        self.counts = True
        """False for a step inside another optimizer's step, and for one that only makes the state."""
        self.engine: Any = None
        """The DeepSpeed engine that takes the step."""
        frame = step_frame.f_back
        while frame:
            name = frame.f_code.co_name
            if frame.f_code is step_frame.f_code or name in _STATE_INITIALISERS:
                self.counts = False
            if name == "_take_model_step" and models.is_a(frame.f_locals.get("self"), "DeepSpeedEngine"):
                self.engine = frame.f_locals["self"]
            frame = frame.f_back


def _rank_and_count() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))


class _Recorder:
    """The steps of this process."""

    def __init__(self) -> None:
        self._writer: StepWriter | None = None
        self._forward = ForwardPasses()
        self._step: dict[str, Any] = {"number": 0}
        self._is_step_open = False
        self._engine_step: tuple[int, int] | None = None
        self._models: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()
        """Weak references to the models of each optimizer that has taken a step."""

    def _guarded(self, record: Callable[..., None], *arguments: Any) -> None:
        try:
            with torch.no_grad():
                record(*arguments)
        except Unobservable as obstacle:
            self._give_up(str(obstacle))
        except Exception as error:
            self._give_up(repr(error))

    def _give_up(self, what: str) -> None:
        self._is_step_open = False
        self._step = {"number": self._step["number"] + 1, "unobserved": what[:300]}
        self._save()

    def _save(self) -> None:
        self._writer = self._writer or StepWriter(_rank_and_count()[1])
        self._writer.write(self._step)

    def before_forward(self, module: Any, inputs: tuple[Any, ...]) -> None:
        if not torch.compiler.is_compiling() and torch.is_grad_enabled():
            self._guarded(self._forward.add_call, module, inputs)

    def before_step(self, optimizer: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        callers = _Callers()
        if not callers.counts:
            return None
        closure = arguments[1] if len(arguments) > 1 else keywords.get("closure")
        if not callable(closure):
            self._guarded(self._open_step, optimizer, callers.engine)
            return None

        # The gradients exist only once the optimizer has called the closure. L-BFGS calls it many times.
        def after_closure(_arguments: Any, _loss: Any, error: BaseException | None) -> None:
            if not error and not self._is_step_open:
                self._guarded(self._open_step, optimizer, callers.engine)

        observed = hooks.observed(closure, after_closure)
        if len(arguments) > 1:
            return (arguments[0], observed, *arguments[2:]), keywords
        return arguments, {**keywords, "closure": observed}

    def after_step(self, optimizer: Any, _arguments: Any, _keywords: dict[str, Any]) -> None:
        callers = _Callers()
        if callers.counts and self._is_step_open:
            self._guarded(self._close_step, optimizer, callers.engine)

    def _local_parameters(self, optimizer: Any, engine: Any) -> list[LocalParameter]:
        optimized = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        if engine is not None and parameters.is_partitioned(engine):
            self._models.setdefault(optimizer, [])
            return parameters.of_zero(engine, optimized)
        if optimizer not in self._models:
            found = models.find_models(optimized, self._forward.first_layer)
            self._models[optimizer] = [weakref.ref(model) for model in found]
        alive = [reference() for reference in self._models[optimizer]]
        return parameters.of_models([model for model in alive if model is not None], optimized)

    def _open_step(self, optimizer: Any, engine: Any) -> None:
        if torch._C._current_graph_task_id() != -1:
            raise Unobservable("an optimizer takes its steps during the backward pass")
        # GradScaler lets a fused optimizer unscale the gradients, and skip the step after an overflow.
        if getattr(optimizer, "found_inf", None):
            return
        loss_scale = getattr(optimizer, "grad_scale", None)
        scale = 1.0 if loss_scale is None else 1 / float(loss_scale)

        is_new_optimizer = optimizer not in self._models
        local = self._local_parameters(optimizer, engine)
        engine_step = None if engine is None else (id(engine), engine.global_steps)
        if engine_step is None or engine_step != self._engine_step or "unobserved" in self._step:
            self._step = self._new_step(optimizer, is_new_optimizer=is_new_optimizer)
        self._engine_step = engine_step

        step = self._step
        step["learning_rates"] += [
            float(group["lr"]) for group in optimizer.param_groups if group.get("lr") is not None
        ]
        for parameter in local:
            step["weight_dtypes"] = sorted({*step["weight_dtypes"], dtype_name(parameter.weight.dtype)})
            if step["is_new_optimizer"]:
                step["starts"].append(pieces.describe(parameter, parameter.weight))
            if parameter.is_optimized:
                step["gradients"].append(pieces.describe(parameter, parameter.gradient, scale))
        self._is_step_open = True

    def _new_step(self, optimizer: Any, *, is_new_optimizer: bool) -> dict[str, Any]:
        forward = self._forward
        self._forward = ForwardPasses()
        reduced = getattr(sys.modules.get(_COLLECTIVE_RECORDER), "communicated_dtypes", ())
        return {
            "number": self._step["number"] + 1,
            "rank": _rank_and_count()[0],
            "time": time.monotonic(),
            "optimizer": type(optimizer).__name__,
            "is_new_optimizer": is_new_optimizer,
            "dtypes": sorted({*forward.dtypes, *reduced}),
            **forward.describe_samples(),
            **{key: [] for key in ("learning_rates", "weight_dtypes", "starts", "gradients", "weights")},
        }

    def _close_step(self, optimizer: Any, engine: Any) -> None:
        self._is_step_open = False
        for parameter in self._local_parameters(optimizer, engine):
            self._step["weights"].append(pieces.describe(parameter, parameter.weight))
        self._save()


def install() -> None:
    recorder = _Recorder()
    # A forked child starts its own count of steps.
    os.register_at_fork(after_in_child=lambda: _Recorder.__init__(recorder))
    optimizers = sys.modules["torch.optim.optimizer"]
    optimizers.register_optimizer_step_pre_hook(recorder.before_step)
    optimizers.register_optimizer_step_post_hook(recorder.after_step)
    torch.nn.modules.module.register_module_forward_pre_hook(recorder.before_forward)

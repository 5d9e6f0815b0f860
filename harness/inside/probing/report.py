"""What a rank's own process tells the supervisor."""

from __future__ import annotations

import os
import sys
import time

from ..events import MOST_COMPARED, RANK_VARIABLE, RELEASE, START_MARK, shorten
from ..watchers import clues
from ..watchers.watch import Watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Report:
    def __init__(self, request: dict[str, Any], watch: Watch) -> None:
        self.request = request
        self._folder = os.environ[RANK_VARIABLE]
        self._writer = watch.channel.writer
        self._channel, self.strays = watch.channel, watch.strays
        self._pid = os.getpid()
        self._started = False
        self._meter: Any = None

    def send(self, kind: str, value: Any = None) -> None:
        # A child of a bare os.fork() falls through the same code, and does not speak for the rank.
        if os.getpid() == self._pid:
            self._writer.send(kind, value)

    def start(self) -> None:
        if self._started:
            return
        self._started = True
        for name in ("stdout", "stderr"):
            try:  # noqa: SIM105
                getattr(sys, name).flush()
            except (AttributeError, OSError, ValueError):
                pass
            pipe = os.open(f"{self._folder}/{name}", os.O_WRONLY)
            os.write(pipe, START_MARK)
            os.close(pipe)
        self._channel.forget()
        if self.request["warns"]:
            # A warning that an import gave is given again by the call, whatever the registries remember.
            sys.modules["warnings"]._filters_mutated()
        if self.request["hangs"]:
            _time_imports(self)
        self.send("started")
        if self.request["compares"] in ("slower", "more_memory"):
            self._start_meter()

    def _start_meter(self) -> None:
        if self.request["probe"]["kind"] in ("shell", "command"):
            # bash takes this process over, so the supervisor's own figures serve.
            self.send("floor", 0)
            return
        from .meter import Meter

        self._meter = Meter(self.send, self.request["limits"]["cpus"])
        if self.request["probe"]["kind"] == "script" and not self.request["counts_imports"]:
            self._meter.leave_out_imports()
        self._meter.resume()

    def measure_anew(self) -> None:
        """Start the meter again. What was done since the start was our work, and not the probe's."""
        if self._meter:
            self._meter.resume()

    def stop_measuring(self) -> None:
        meter, self._meter = self._meter, None
        if meter:
            meter.finish()

    def finish(self) -> None:
        self.stop_measuring()
        self.send("returned")

    def failed(self, errors: list[BaseException], kind: str = "raised") -> None:
        # Two events: if describing the error never ends, the rank has still failed and is not taken for hung.
        self.send(kind)
        if os.getpid() == self._pid:
            self.strays.fatal = errors[0]
        self.send("explained", clues.explain(errors, self.request["clues"]))
        self.note_devices()

    def returned(self, value: object) -> None:
        self.finish()
        self.note_devices()
        if value is not None:
            try:
                text = repr(value)
            except Exception:
                text = "<the value's repr() failed>"
            self.send("value", shorten(text, MOST_COMPARED if self.request["compares"] == "differs" else 2000))
        # If this rank left now, gloo would turn its peers' hang into "Connection closed by peer".
        while self.request["hangs"] and os.getpid() == self._pid and not os.path.exists(RELEASE):
            time.sleep(0.01)

    def note_devices(self) -> None:
        distributed = sys.modules.get("torch.distributed")
        try:
            if distributed and distributed.is_initialized():
                self.send("backend", str(distributed.get_backend()))
            # Without a GPU, accelerate drops FSDP and DeepSpeed, and says nothing.
            state = sys.modules.get("accelerate.state")
            kind = state and state.AcceleratorState._shared_state.get("distributed_type")
            for plugin in ("FSDP", "DEEPSPEED", "MEGATRON_LM") if kind else ():
                if os.environ.get("ACCELERATE_USE_" + plugin) == "true" and kind != plugin:
                    self.send("dropped_plugin", plugin)
            if self.request["variant"] == "cuda":
                with open("/proc/self/maps") as maps:
                    self.send("used_gpu", "/dev/nvidia" in maps.read())
        except Exception:
            pass


def _time_imports(report: Report) -> None:
    """Report each finished import, so that the supervisor can give its seconds back to the probe."""
    bootstrap: Any = sys.modules["_frozen_importlib"]
    load, now, depth = bootstrap._find_and_load, time.monotonic, [0]

    def _find_and_load(*arguments: Any, **keywords: Any) -> Any:
        began = now()
        depth[0] += 1
        try:
            return load(*arguments, **keywords)
        finally:
            depth[0] -= 1
            if not depth[0] and now() - began > 0.01:
                report.send("imported", now() - began)

    # Under importlib's own file name, tracebacks and a warning's stacklevel pass over this frame.
    if hasattr(load.__code__, "replace"):
        _find_and_load.__code__ = _find_and_load.__code__.replace(co_filename=load.__code__.co_filename)
    bootstrap._find_and_load = _find_and_load

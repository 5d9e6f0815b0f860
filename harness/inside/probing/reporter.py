"""What a rank's own process reports to the supervisor."""

from __future__ import annotations

import os
import sys
import time

from .. import hooks
from ..events import MAX_COMPARED_LENGTH, RANK_VARIABLE, RELEASE, START_MARK, shorten
from ..watchers import matching
from ..watchers.watch import Watchers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_VALUE_LENGTH = 2000
# A quicker import is not worth an event.
_MIN_REPORTED_IMPORT_SECONDS = 0.01
_ACCELERATE_PLUGINS = ("FSDP", "DEEPSPEED", "MEGATRON_LM")


class Reporter:
    """Tells the supervisor when the probe starts and how it ends, and measures it in between."""

    def __init__(self, request: dict[str, Any], watchers: Watchers) -> None:
        self.request = request
        self.uncaught_errors = watchers.uncaught_errors
        self._channel = watchers.channel
        self._folder = os.environ[RANK_VARIABLE]
        self.rank = int(os.path.basename(self._folder))
        self._pid = os.getpid()
        self._has_started = False
        self._meter: Any = None

    def _is_rank_process(self) -> bool:
        """Return False in a child of a bare `os.fork()`, which returns into our code but is not the rank."""
        return os.getpid() == self._pid

    def send(self, kind: str, value: Any = None) -> None:
        if self._is_rank_process():
            self._channel.writer.send(kind, value)

    def start(self) -> None:
        """Mark the start of the probe. Output, warnings and errors from before this cannot show the symptom."""
        if self._has_started:
            return
        self._has_started = True
        self._write_start_mark("stdout")
        self._write_start_mark("stderr")
        self._channel.forget_sent()
        if self.request["warns"]:
            # Python shows most warnings only once. This lets the probe repeat one that an import has issued.
            sys.modules["warnings"]._filters_mutated()
        if self.request["hangs"]:
            self._report_import_times()
        self.send("started")
        if self.request["compares"] in ("slower", "more_memory"):
            self._start_meter()

    def _write_start_mark(self, stream_name: str) -> None:
        try:  # noqa: SIM105
            getattr(sys, stream_name).flush()
        except (AttributeError, OSError, ValueError):
            pass
        pipe = os.open(f"{self._folder}/{stream_name}", os.O_WRONLY)
        os.write(pipe, START_MARK)
        os.close(pipe)

    def _report_import_times(self) -> None:
        """Report how long each outermost import takes, so that the supervisor can extend the deadline by that much."""
        find_and_load = hooks.get_import_function()
        now = time.monotonic
        depth = 0

        def _find_and_load(*arguments: Any, **keywords: Any) -> Any:
            nonlocal depth
            started_at = now()
            depth += 1
            try:
                return find_and_load(*arguments, **keywords)
            finally:
                depth -= 1
                if depth == 0 and now() - started_at > _MIN_REPORTED_IMPORT_SECONDS:
                    self.send("imported", now() - started_at)

        hooks.replace_import_function(_find_and_load)

    def _start_meter(self) -> None:
        kind = self.request["probe"]["kind"]
        if kind in ("shell", "command"):
            # The command will replace this process, so only the supervisor can measure it.
            self.send("memory_baseline", 0)
            return
        from .meter import Meter

        self._meter = Meter(self.send, self.request["limits"]["cpus"])
        if kind == "script" and not self.request["counts_imports"]:
            self._meter.exclude_imports()
        self._meter.resume()

    def restart_meter(self) -> None:
        """Measure from now on. What happened since `start` was our work, and not the probe's."""
        if self._meter:
            self._meter.resume()

    def stop_meter(self) -> None:
        meter = self._meter
        self._meter = None
        if meter:
            meter.finish()

    def finish(self) -> None:
        """Report that the probe has ended without an error."""
        self.stop_meter()
        self.send("returned")

    def report_failure(self, errors: list[BaseException], outcome: str = "raised") -> None:
        # The outcome is sent first. If describing the error never ends, the rank has failed, and does not look hung.
        self.send(outcome)
        if self._is_rank_process():
            self.uncaught_errors.fatal_error = errors[0]
        self.send("explained", matching.explain(errors, self.request["clues"]))
        self.report_devices()

    def report_return(self, value: object) -> None:
        """Report that a function or test has returned this value."""
        self.finish()
        self.report_devices()
        if value is not None:
            try:
                text = repr(value)
            except Exception:
                text = "<the value's repr() failed>"
            limit = MAX_COMPARED_LENGTH if self.request["compares"] == "differs" else _MAX_VALUE_LENGTH
            self.send("value", shorten(text, limit))
        # If this rank exited now, gloo would turn the other ranks' hang into "Connection closed by peer".
        while self.request["hangs"] and self._is_rank_process() and not os.path.exists(RELEASE):
            time.sleep(0.01)

    def report_devices(self) -> None:
        """Report torch's distributed backend, what accelerate has silently left out, and whether a GPU was used."""
        distributed = sys.modules.get("torch.distributed")
        try:
            if distributed and distributed.is_initialized():
                self.send("backend", str(distributed.get_backend()))
            self._report_dropped_plugins()
            self._report_working_alone()
            if self.request["variant"] == "cuda":
                with open("/proc/self/maps") as maps:
                    self.send("used_gpu", "/dev/nvidia" in maps.read())
        except Exception:
            pass

    def _report_working_alone(self) -> None:
        # Without a GPU, accelerate 1.13 and later takes each rank for the only one, unless it is told to use the CPU.
        state = getattr(sys.modules.get("accelerate.state"), "PartialState", None)
        if state and state._shared_state.get("num_processes") == 1:
            self.send("works_alone", True)

    def _report_dropped_plugins(self) -> None:
        # Without a GPU, accelerate silently runs without FSDP and DeepSpeed.
        state_module = sys.modules.get("accelerate.state")
        if not state_module:
            return
        type_in_use = state_module.AcceleratorState._shared_state.get("distributed_type")
        if not type_in_use:
            return
        for plugin in _ACCELERATE_PLUGINS:
            is_requested = os.environ.get("ACCELERATE_USE_" + plugin) == "true"
            if is_requested and type_in_use != plugin:
                self.send("dropped_plugin", plugin)

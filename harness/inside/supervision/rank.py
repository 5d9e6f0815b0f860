"""The supervisor's view of one rank, built from the rank's events and output.

The shim sends these kinds of event:

- checked_in: the launcher has started this rank.
- forked: a fork server has made the probe's process. The value is its hash seed.
- pid: the id of the probe's process.
- ended: that process has exited. The value is its exit code and its peak memory.

The probe's process sends:

- started: the probe is being called.
- returned, raised, exited or skipped: the probe's outcome.
- explained: the error's traceback and description. traceback_printed follows once that is on stderr too.
- imported: the seconds that an import took.
- statement: a statement of a session has begun or ended.
- memory_baseline and measured: the figures of `probing/meter.py`.
- value, remark, backend, used_gpu, dropped_plugin and works_alone: details for the envelope.

The watchers, in any process of the rank, send warning, uncaught_error, undescribed and missing_resource.
The simulated GPUs send simulation_gap.
"""

from __future__ import annotations

import os
import sys

from ..events import MAX_COMPARED_LENGTH, STATE, EventReader
from ..watchers import matching
from . import stacks
from .limits import NO_SPACE_MESSAGES
from .output import DEFAULT_KEPT_BYTES, OutputPipe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Python 3.7 has no hook for an error in __del__, and only prints it.
_UNRAISABLE_MESSAGES = set() if hasattr(sys, "unraisablehook") else {"Exception ignored in"}
# The envelope has at most this many warnings, as many uncaught errors, and as many missing resources.
_MAX_REPORTED = 50
_FAILURE_EVENTS = ("raised", "exited", "skipped")
_ENDING_EVENTS = (*_FAILURE_EVENTS, "returned", "ended")
# A shell's exit status for a command that a signal killed is this plus the signal's number.
_SHELL_SIGNAL_OFFSET = 128


def is_script(request: dict[str, Any]) -> bool:
    """Return whether the probe is a whole program, and not a function or a test."""
    return request["probe"]["kind"] in ("script", "shell", "command")


def _signal_name(exit_code: int | None) -> str | None:
    """Return the name of the signal that a negative exit code stands for. Return None for any other code."""
    if exit_code is None or exit_code >= 0:
        return None
    import signal

    try:
        return signal.Signals(-exit_code).name
    except ValueError:
        return f"SIG{-exit_code}"


def _best_matches_first(descriptions: dict[str, Any]) -> list[dict[str, Any]]:
    return sorted(descriptions.values(), key=lambda description: -len(description["found"]))[:_MAX_REPORTED]


def _exit_status(outcome: str, exit_code: int | None) -> int | None:
    if outcome == "returned":
        return 0
    if outcome == "raised":
        return 1
    if exit_code is None or exit_code < 0:
        return None
    return exit_code


class Rank:
    """What is known about one of a run's parallel processes. A run without a launcher has a single rank."""

    def __init__(self, number: int, request: dict[str, Any]) -> None:
        self.number = number
        self.folder = f"{STATE}/{number}"
        self._request = request
        self._is_script = is_script(request)
        self._skips_shutdown = bool(request.get("skips_shutdown"))
        self._is_shell = request["probe"]["kind"] == "shell"
        self._output_criteria = matching.texts(request["clues"], "output")

        os.makedirs(self.folder + "/stacks")
        needles = [*self._output_criteria, *NO_SPACE_MESSAGES, *_UNRAISABLE_MESSAGES]
        kept_stdout_bytes = MAX_COMPARED_LENGTH // 2 if request["compares"] == "differs" else DEFAULT_KEPT_BYTES
        self.stdout = OutputPipe(self.folder + "/stdout", needles, kept_stdout_bytes)
        self.stderr = OutputPipe(self.folder + "/stderr", needles)
        self._reader = EventReader(self.folder)

        # The value and the time of the latest event of each kind, except the kinds that are collected below.
        self._events: dict[str, Any] = {}
        self._event_times: dict[str, float] = {}
        self.import_seconds = 0.0
        self._statements: dict[int, dict[str, Any]] = {}
        self._warnings: dict[str, Any] = {}
        self._uncaught_errors: dict[str, Any] = {}
        self._missing_resources: dict[str, Any] = {}
        self._gaps: list[str] = []
        self._stacks: list[dict[str, Any]] = []

    def read_events(self) -> None:
        for kind, sent_at, value in self._reader.receive():
            if kind == "imported":
                self.import_seconds += value
            elif kind == "statement":
                self._statements[value["number"]] = value
            elif kind == "missing_resource":
                self._missing_resources.setdefault(repr(value), value)
            elif kind == "simulation_gap":
                self._gaps.append(value["what"])
            elif kind == "warning":
                self._collect(self._warnings, value)
            elif kind == "uncaught_error":
                self._collect(self._uncaught_errors, value)
            else:
                self._events[kind] = value
                self._event_times[kind] = sent_at

    def _collect(self, descriptions: dict[str, Any], description: dict[str, Any]) -> None:
        """Keep the first warning or error of each type and set of matched criteria, from the probe's start on."""
        if self.has_started:
            key = repr((description["type"], description["found"]))
            descriptions.setdefault(key, description)

    @property
    def has_checked_in(self) -> bool:
        return "checked_in" in self._events

    @property
    def has_started(self) -> bool:
        return "started" in self._events

    @property
    def is_forked(self) -> bool:
        return "forked" in self._events

    @property
    def hash_seed(self) -> Any:
        """The value of PYTHONHASHSEED with which the rank's interpreter really started."""
        if self.is_forked:
            return self._events["forked"]
        return self._request["env"].get("PYTHONHASHSEED", self._request["seeds"][self.number])

    @property
    def pid(self) -> int | None:
        return self._events.get("pid")

    @property
    def memory_baseline(self) -> int | None:
        """The memory from which growth is counted. It is None while the rank's meter is not running."""
        return self._events.get("memory_baseline")

    @property
    def measured_growth(self) -> int:
        _, growth = self._events.get("measured", (0, 0))
        return int(growth)

    @property
    def peak_memory(self) -> int:
        """The peak memory of the probe's process. It is 0 until that has exited."""
        _, peak = self._events.get("ended", (0, 0))
        return int(peak)

    @property
    def exit_code(self) -> int | None:
        """The exit status, or minus the number of the fatal signal. It is None until the process has exited."""
        if "ended" not in self._events:
            return None
        code: int = self._events["ended"][0]
        if self._is_shell and code > _SHELL_SIGNAL_OFFSET and self._has_bash_reported_a_signal():
            return -(code - _SHELL_SIGNAL_OFFSET)
        return code

    def _has_bash_reported_a_signal(self) -> bool:
        """Return whether a signal killed a shell probe's command. Status 139 alone may also mean `exit 139`."""
        import re

        self.stderr.read()
        # For example "bug.sh: line 3:    42 Segmentation fault".
        return bool(re.search(r"\.sh: line \d+: +\d+ [A-Z]", self.stderr.text()))

    @property
    def outcome(self) -> str | None:
        """How the probe ended, or None if it has not."""
        for kind in _FAILURE_EVENTS:
            if kind in self._events:
                return kind
        code = self.exit_code
        has_returned = "returned" in self._events
        if has_returned and (self._skips_shutdown or not self._is_script):
            return "returned"
        # A script lasts until its process exits: on the way out it may still hang, or set an exit status.
        if code is None:
            return None
        if has_returned and code <= 0:
            return "returned"
        if code < 0:
            return "signalled"
        if self._is_script and self.has_started and code == 0:
            return "returned"
        return "exited"

    @property
    def has_failed(self) -> bool:
        return self.outcome not in (None, "returned")

    @property
    def is_fully_reported(self) -> bool:
        """Whether the probe has ended, and the rest of its process can tell us nothing that the symptom needs.

        After an exception, the interpreter's shutdown can only add output or warnings. With torch it takes a second.
        """
        if self._skips_shutdown and self.outcome == "returned":
            return True
        needs_the_shutdown = self._output_criteria or self._request["warns"]
        return "traceback_printed" in self._events and not needs_the_shutdown

    def dump_stacks_of(self, pid: int) -> str:
        return stacks.of_process(self.folder, pid)

    def take_stacks(self) -> None:
        if self.pid is not None:
            self._stacks = stacks.of_running_rank(self.folder, self.pid, matching.texts(self._request["clues"], "at"))

    def _has_printed(self, needle: str) -> bool:
        return needle in self.stdout.found_needles or needle in self.stderr.found_needles

    def had_no_space_error(self) -> bool:
        """Return whether the rank's output or error says that a file system was full."""
        errors = self._events.get("explained", {}).get("exceptions", [])
        for text in NO_SPACE_MESSAGES:
            if self._has_printed(text) or any(text in error["message"] for error in errors):
                return True
        return False

    def _measured_seconds(self) -> float | None:
        if "measured" in self._events:
            seconds, _ = self._events["measured"]
            return float(seconds)
        if self._is_shell and self.has_started and "ended" in self._events:
            return self._event_times["ended"] - self._event_times["started"]
        return None

    def _ended_at(self, run_started_at: float) -> float | None:
        if not self.outcome:
            return None
        first_ending = min(self._event_times[kind] for kind in _ENDING_EVENTS if kind in self._event_times)
        return round(first_ending - run_started_at, 4)

    def _undescribed_error(self) -> Any:
        """Return the class of an uncaught error that could not be compared with the symptom, if there was one."""
        if self._events.get("undescribed"):
            return self._events["undescribed"]
        if any(map(self._has_printed, _UNRAISABLE_MESSAGES)):
            return "error"
        return None

    def _note(self, outcome: str, exit_code: int | None) -> Any:
        """Return what happened after the probe had ended, or else why it was skipped, or else its remark."""
        if exit_code is None:
            if self.outcome and not self.is_fully_reported:
                return "still shutting down after the probe had ended"
        elif exit_code < 0 and outcome != "signalled":
            return f"{_signal_name(exit_code)} while the interpreter shut down, after the probe had ended"
        elif exit_code > 0 and outcome == "returned":
            return f"exit status {exit_code} after the probe had returned"
        return self._events.get("skipped", self._events.get("remark"))

    def describe(self, *, unfinished_outcome: str, run_started_at: float) -> dict[str, Any]:
        """Describe the rank for the envelope. The keys are a stored format: see `Rank` in base/model/observation.py."""
        outcome = self.outcome or unfinished_outcome
        exit_code = self.exit_code
        signal_name = _signal_name(exit_code)
        if outcome == "signalled":
            self._stacks = stacks.of_crashed_rank(self.folder, self._events["pid"])
        network_first = sorted(self._missing_resources.values(), key=lambda resource: resource["kind"] != "network")
        return {
            "rank": self.number,
            "outcome": outcome,
            "started": self.has_started,
            "status": _exit_status(outcome, exit_code),
            "signal": signal_name if outcome == "signalled" else None,
            "ended_at": self._ended_at(run_started_at),
            "value": self._events.get("value"),
            "seconds": self._measured_seconds() if self._request["compares"] == "slower" else None,
            "warnings": _best_matches_first(self._warnings),
            "strays": _best_matches_first(self._uncaught_errors),
            "undescribed": self._undescribed_error(),
            "wants": network_first[:_MAX_REPORTED],
            "gaps": self._gaps[:_MAX_REPORTED],
            "exit_signal": signal_name if outcome == "returned" else None,
            "stacks": self._stacks,
            "statements": list(self._statements.values()),
            "stdout": self.stdout.text(),
            "stderr": self.stderr.text(),
            "found": ["output:" + text for text in self._output_criteria if self._has_printed(text)],
            "hash_seed": self.hash_seed,
            "backend": self._events.get("backend"),
            "used_gpu": self._events.get("used_gpu"),
            "dropped_plugin": self._events.get("dropped_plugin"),
            "works_alone": self._events.get("works_alone", False),
            "note": self._note(outcome, exit_code),
            **self._events.get("explained", {}),
        }

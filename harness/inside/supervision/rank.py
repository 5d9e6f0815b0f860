"""The supervisor's view of one rank."""

from __future__ import annotations

import os
import sys

from ..events import MOST_COMPARED, STATE, Reader
from ..watchers import clues
from . import stacks
from .limits import NO_SPACE
from .output import KEPT, Output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Python 3.7 has no hook for an error in __del__, and only prints it.
_UNRAISABLE = set() if hasattr(sys, "unraisablehook") else {"Exception ignored in"}
_MOST_KEPT = 50
_ENDINGS = ("raised", "exited", "skipped", "returned", "ended")


def _signal_name(number: int) -> str:
    import signal

    return {member.value: member.name for member in signal.Signals}.get(number, f"SIG{number}")


class Rank:
    def __init__(self, number: int, request: dict[str, Any]) -> None:
        self.number = number
        self.folder = f"{STATE}/{number}"
        self._request = request
        self._script = request["probe"]["kind"] in ("script", "shell", "command")
        os.makedirs(self.folder + "/stacks")
        needles = clues.texts(request["clues"], "output") + NO_SPACE + list(_UNRAISABLE)
        kept = MOST_COMPARED // 2 if request["compares"] == "differs" else KEPT
        self.outputs = [Output(self.folder + "/stdout", needles, kept), Output(self.folder + "/stderr", needles)]
        self._reader = Reader(self.folder)
        self.seen: dict[str, Any] = {}
        self._when: dict[str, float] = {}
        self._gathered: dict[str, dict[str, Any]] = {"warning": {}, "stray": {}, "want": {}}
        self.import_seconds = 0.0
        self._stacks: list[dict[str, Any]] = []
        self._statements: dict[int, dict[str, Any]] = {}

    def update(self) -> None:
        for kind, moment, value in self._reader.receive():
            if kind == "imported":
                self.import_seconds += value
            elif kind == "statement":
                self._statements[value["number"]] = value
            elif kind == "want":
                self._gathered[kind].setdefault(repr(value), value)
            elif kind in self._gathered:
                if "started" in self.seen:
                    self._gathered[kind].setdefault(repr((value["type"], value["found"])), value)
            else:
                self.seen[kind], self._when[kind] = value, moment

    @property
    def code(self) -> int | None:
        """The exit status, or minus the signal, once the process has ended."""
        code: int | None = self.seen["ended"][0] if "ended" in self.seen else None
        if code and code > 128 and self._request["probe"]["kind"] == "shell" and self._bash_saw_a_signal():
            return 128 - code
        return code

    def _bash_saw_a_signal(self) -> bool:
        """Say whether a shell probe's command died of a signal.

        Status 139 may be a signal or `exit 139`. Of a signal, bash prints the process and the cause.
        """
        import re

        self.outputs[1].read()
        return bool(re.search(r"\.sh: line \d+: +\d+ [A-Z]", self.outputs[1].text()))

    @property
    def outcome(self) -> str | None:
        """How the probe ended; None while it has not."""
        for kind in ("raised", "exited", "skipped"):
            if kind in self.seen:
                return kind
        code = self.code
        if "returned" in self.seen:
            if not self._script:
                return "returned"
            # A script lasts until its process ends: it may hang on the way out, or set a status there.
            if code is not None and code <= 0:
                return "returned"
        if code is None:
            return None
        if code < 0:
            return "signalled"
        return "returned" if self._script and code == 0 and "started" in self.seen else "exited"

    @property
    def failed(self) -> bool:
        return self.outcome not in (None, "returned")

    @property
    def has_said_all(self) -> bool:
        """Whether nothing more is to be learned from it.

        After an exception, the interpreter's shutdown (a second, with torch) can only add output or warnings.
        """
        listening = clues.texts(self._request["clues"], "output") or self._request["warns"]
        return "printed" in self.seen and not listening

    def take_stacks(self) -> None:
        if "pid" in self.seen:
            self._stacks = stacks.live(self.folder, self.seen["pid"], clues.texts(self._request["clues"], "at"))

    def out_of_space(self) -> bool:
        messages = [error["message"] for error in self.seen.get("explained", {}).get("exceptions", [])]
        printed = self.outputs[0].found | self.outputs[1].found
        return any(text in printed or any(text in message for message in messages) for text in NO_SPACE)

    def _most_telling(self, kind: str) -> list[dict[str, Any]]:
        return sorted(self._gathered[kind].values(), key=lambda seen: -len(seen["found"]))[:_MOST_KEPT]

    def _seconds(self) -> float | None:
        if "measured" in self.seen:
            return float(self.seen["measured"][0])
        is_timed = self._request["probe"]["kind"] == "shell" and "started" in self._when and "ended" in self._when
        return self._when["ended"] - self._when["started"] if is_timed else None

    def observed(self, unfinished: str, began: float) -> dict[str, Any]:
        """Describe the rank for the envelope. `unfinished` is the outcome of a rank whose probe has not ended."""
        outcome, code, note = self.outcome or unfinished, self.code, self.seen.get("skipped", self.seen.get("remark"))
        if outcome == "signalled":
            self._stacks = stacks.at_crash(self.folder, self.seen["pid"])
        elif self.outcome and code is None and not self.has_said_all:
            note = "still shutting down after the probe had ended"
        elif code and code < 0:
            note = f"{_signal_name(-code)} while the interpreter shut down, after the probe had ended"
        elif code and outcome == "returned":
            note = f"exit status {code} after the probe had returned"
        status = {"returned": 0, "raised": 1}.get(outcome, code if code is not None and code >= 0 else None)
        ended = [self._when[kind] for kind in _ENDINGS if kind in self._when]
        printed = self.outputs[0].found | self.outputs[1].found
        return {
            "rank": self.number,
            "outcome": outcome,
            "started": "started" in self.seen,
            "status": status,
            "signal": _signal_name(-code) if code and outcome == "signalled" else None,
            "ended_at": round(min(ended) - began, 4) if self.outcome else None,
            "value": self.seen.get("value"),
            "seconds": self._seconds() if self._request["compares"] == "slower" else None,
            "warnings": self._most_telling("warning"),
            "strays": self._most_telling("stray"),
            "undescribed": self.seen.get("undescribed") or ("error" if _UNRAISABLE & printed else None),
            "wants": sorted(self._gathered["want"].values(), key=lambda want: want["kind"] != "network")[:_MOST_KEPT],
            "exit_signal": _signal_name(-code) if code and code < 0 and outcome == "returned" else None,
            "stacks": self._stacks,
            "statements": list(self._statements.values()),
            "stdout": self.outputs[0].text(),
            "stderr": self.outputs[1].text(),
            "found": ["output:" + text for text in clues.texts(self._request["clues"], "output") if text in printed],
            "hash_seed": self._request["env"].get("PYTHONHASHSEED", self._request["seeds"][self.number]),
            "backend": self.seen.get("backend"),
            "used_gpu": self.seen.get("used_gpu"),
            "dropped_plugin": self.seen.get("dropped_plugin"),
            "note": note,
            **self.seen.get("explained", {}),
        }

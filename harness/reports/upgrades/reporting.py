"""Draft the issue for a package's maintainers, with a script that shows the break without the project."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from harness.base.errors import InputError
from harness.base.host.threads import Once
from harness.base.model.lock import Lock
from harness.base.model.observation import Run
from harness.base.model.upgrade import Blamed
from harness.base.model.values import from_json
from harness.inside.events import ATTACHMENT
from harness.reports.reading.outcomes import steady_lines
from harness.reports.shrinking import cuts
from harness.reports.shrinking.reducing import Reducer
from harness.results.pages.upgrade import issue_draft
from harness.sources.store import placed

from .around import source_of
from .narrowing import Narrowing, Setting


@dataclass(frozen=True)
class Shown:
    """What a script printed, and the last line of its traceback."""

    output: str
    error: str

    @property
    def steady(self) -> tuple[list[str], str]:
        return steady_lines(self.output), self.error.partition(":")[0]

    def __str__(self) -> str:
        return "\n".join(filter(None, (self.output.rstrip(), self.error)))


def _scripts(notes: str) -> Iterator[str]:
    """Write each process's calls as a script: one that prints nothing, one that prints plain values, one that
    prints all.
    """
    by_process = defaultdict(list)
    for line in notes.splitlines():
        with suppress(ValueError, KeyError, TypeError):
            note = json.loads(line)
            by_process[note["pid"]].append(note)
    for calls in sorted(by_process.values(), key=len, reverse=True)[:2]:
        for detail in range(3):
            lines = [f"import {module}" for module in calls[-1]["imports"]]
            for note in calls:
                lines.append(f"{note['name']} = {note['call']}" if note["name"] else note["call"])
                lines += [f"print(repr({note['name']}))"] if note["name"] and detail + note["is_plain"] > 1 else []
            yield "\n".join(lines) + "\n"


def _lines_of_strings(source: cuts.Source) -> list[cuts.Cut]:
    """Offer to cut each line inside a string, which may be a whole document of the user's."""
    spans = (
        source.span(node) for node in source.walk() if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    line = re.compile(r"(?:[^\\]|\\[^n])*\\n")
    return [cuts.Cut(*found.span()) for start, end in spans for found in line.finditer(source.text, start + 1, end - 1)]


class Reporter:
    def __init__(self, setting: Setting, narrowing: Narrowing, blamed: Blamed) -> None:
        if not narrowing.has_releases:
            raise InputError("there are no two releases of it to compare")
        self._setting, self._blamed = setting, blamed
        self._old, self._new = narrowing.lock(blamed.last_good), narrowing.lock(blamed.first_bad)
        self._cure = narrowing.lock(blamed.fixed_in) if blamed.fixed_in else None
        self._shown: Once[Shown] = Once()

    def _noted(self, lock: Lock) -> str:
        setting = self._setting
        wheel = next(one for one in lock.wheels if one.name == self._blamed.package)
        files = [
            f"/{file.name}"
            for file in placed(setting.sources.store.unpacked(wheel), lock.base.abi)
            if file.name.endswith(".py")
        ]
        hook = source_of("note_calls") + f"\nwatch({files!r}, {ATTACHMENT!r})\n".encode()
        return setting.suite.with_hook(lock, setting.inquest.selection, hook)

    def _run(self, script: str, lock: Lock, attempt: int = 0) -> Shown:
        """Run a script by itself: with none of the project's files, nor its own packages."""

        def run() -> Shown:
            bare = replace(lock, wheels=tuple(one for one in lock.wheels if one.source != "candidate"))
            (answer,) = self._setting.suite.ask(
                bare, {"script.py": script.encode()}, {"command": ["python", "script.py"]}
            )
            rank = next(iter(from_json(Run, answer).ranks), None)
            if not rank or rank.outcome == "running":
                return Shown(rank.stdout if rank else "", "It does not end.")
            errors = re.findall(
                r"(?m)^(?!Traceback|During|The above)\S.*", rank.stderr.rpartition("Traceback (most")[2]
            )[1:2]
            return Shown(
                rank.stdout, (errors or rank.stderr.splitlines()[-1:] or ["It fails."])[0] if rank.failed else ""
            )

        return self._shown.get((script, lock.id, attempt), run)

    def _differs(self, script: str, error: str | None = None) -> bool:
        """Say whether a script works on the old release and on the cure alike, and does something else between them."""
        new = self._run(script, self._new)
        if error is not None and new.steady[1] != error:
            return False
        old = self._run(script, self._old)
        if old.error or old.steady == new.steady:
            return False
        return not self._cure or self._run(script, self._cure).steady == old.steady

    def _is_steady(self, script: str) -> bool:
        return all(
            self._run(script, lock).steady == self._run(script, lock, 1).steady for lock in (self._old, self._new)
        )

    def _shows_it(self, script: str) -> bool:
        """Say whether a script is one to start from. The cure is dropped as a guide if it does a third thing."""
        cure, self._cure = self._cure, None
        is_telling = self._differs(script) and self._is_steady(script)
        ends = [self._run(script, lock).steady for lock in (self._old, self._new, cure) if lock and is_telling]
        self._cure = None if is_telling and ends[-1] not in ends[:2] else cure
        return is_telling and not (cure and ends[2] == ends[1])

    def draft(self) -> str:
        """Return the issue's text. Raises InputError, with the reason, if no script shows the break by itself."""
        blamed = self._blamed
        scripts = (script for lock in (self._new, self._old) for script in _scripts(self._noted(lock)))
        if not (script := next((one for one in scripts if self._shows_it(one)), None)):
            raise InputError("the calls into it that could be written down do the same on both releases")
        error = self._run(script, self._new).steady[1]
        reducer = Reducer(script, lambda text: self._differs(text, error), self._setting.width, ())
        # With other data, the new release's answer may be the right one. Only a cure tells the two apart.
        reducer.reduce([cuts.top_statements, *([cuts.items, _lines_of_strings] if self._cure else [])])
        script = next(one for one in (reducer.history[-1], script) if self._is_steady(one))
        old, new = (str(self._run(script, lock)) for lock in (self._old, self._new))
        return issue_draft(blamed, script, old, new, self._new.base.minor)

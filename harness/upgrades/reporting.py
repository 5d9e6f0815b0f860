"""Draft the issue for a package's maintainers, with a script that shows the break without the project."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from harness.base.host.threads import Once
from harness.base.model.upgrade import Blamed
from harness.reports.parsing.outcomes import steady_lines
from harness.results.pages.upgrade_issue import issue_with_a_script, issue_without_a_script
from harness.shrinking import cuts
from harness.shrinking.reducer import Reducer
from harness.sources.store import WheelStore, placed

from .environments.secrets import Secrets
from .environments.suite import ContainerSuite
from .search import migration
from .search.interfaces import Wheels, is_release, key_of
from .search.releases import ReleaseSearch


@dataclass(frozen=True)
class ScriptOutput:
    """What a script printed, and the last line of its traceback."""

    output: str
    error: str

    @property
    def steady(self) -> tuple[list[str], str]:
        return steady_lines(self.output), self.error.partition(":")[0]

    def __str__(self) -> str:
        return "\n".join(filter(None, (self.output.rstrip(), self.error)))


def _scripts(notes: str, secrets: Secrets) -> Iterator[str]:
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
            yield secrets.hide("\n".join(lines) + "\n")


def _lines_of_strings(source: cuts.Source) -> list[cuts.Cut]:
    """Offer to cut each line inside a string, which may be a whole document of the user's."""
    spans = (
        source.span(node) for node in source.walk() if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    line = re.compile(r"(?:[^\\]|\\[^n])*\\n")
    return [cuts.Cut(*found.span()) for start, end in spans for found in line.finditer(source.text, start + 1, end - 1)]


@dataclass
class Reporter:
    """Drafts the issue on one package, which has releases on both sides."""

    suite: ContainerSuite
    store: WheelStore
    search: ReleaseSearch
    blamed: Blamed
    python: str
    width: int
    _shown: Once[ScriptOutput] = field(default_factory=Once)

    def _wheels(self, version: str | None) -> Wheels:
        return self.search.wheels(str(version)) or {}

    def _files(self, version: str | None) -> list[str]:
        """Return the paths of a release's modules in a container."""
        tree = self.store.unpacked(self._wheels(version)[self.blamed.package])
        return [f"/{file.name}" for file in placed(tree, self.python) if file.name.endswith(".py")]

    def _run(self, script: str, version: str | None, attempt: int = 0) -> ScriptOutput:
        """Run a script on one release, with neither the project's files nor its own packages."""
        wheels = {name: wheel for name, wheel in self._wheels(version).items() if is_release(wheel)}

        def run() -> ScriptOutput:
            rank = next(iter(self.suite.run_script(wheels, script).ranks), None)
            if not rank or rank.outcome == "running":
                return ScriptOutput("", "It does not end.")
            stdout, stderr = map(self.suite.secrets.hide, (rank.stdout, rank.stderr))
            last_traceback = stderr.rpartition("Traceback (most")[2]
            errors = re.findall(r"(?m)^(?!Traceback|During|The above)\S.*", last_traceback)[1:2]
            error = (errors or stderr.splitlines()[-1:] or ["It fails."])[0]
            return ScriptOutput(stdout, error if rank.failed else "")

        return self._shown.get((script, key_of(wheels), attempt), run)

    def _differs(self, script: str) -> bool:
        """Say whether a script works on the last good release, and does something else on the first bad one."""
        old = self._run(script, self.blamed.last_good)
        return not old.error and old.steady != self._run(script, self.blamed.first_bad).steady

    def _is_as_on(self, script: str, version: str | None, other: str | None) -> bool:
        return self._run(script, version).steady == self._run(script, other).steady

    def _is_steady(self, script: str) -> bool:
        versions = (self.blamed.last_good, self.blamed.first_bad)
        return all(self._run(script, version).steady == self._run(script, version, 1).steady for version in versions)

    def _shows_it(self, script: str) -> bool:
        """Say whether a script shows the break. If the fixing release does the same, it shows something else."""
        fixed_in = self.blamed.fixed_in
        if not (self._differs(script) and self._is_steady(script)):
            return False
        return not (fixed_in and self._is_as_on(script, fixed_in, self.blamed.first_bad))

    def _shrunk(self, script: str) -> str:
        blamed = self.blamed
        error = self._run(script, blamed.first_bad).steady[1]
        fix_is_a_guide = blamed.fixed_in and self._is_as_on(script, blamed.fixed_in, blamed.last_good)

        def keeps_the_break(text: str) -> bool:
            if self._run(text, blamed.first_bad).steady[1] != error or not self._differs(text):
                return False
            return not fix_is_a_guide or self._is_as_on(text, blamed.fixed_in, blamed.last_good)

        reducer = Reducer(script, keeps_the_break, self.width, ())
        # With other data, the new release's answer may be the right one. Only a fix tells the two apart.
        reducer.reduce([cuts.top_statements, *([cuts.items, _lines_of_strings] if fix_is_a_guide else [])])
        return reducer.history[-1] if self._is_steady(reducer.history[-1]) else script

    def _script(self) -> str | None:
        for version in (self.blamed.first_bad, self.blamed.last_good):
            notes = self.suite.calls_into(self._files(version), self._wheels(version), self.search.breakage.selection)
            if script := next(filter(self._shows_it, _scripts(notes, self.suite.secrets)), None):
                return self._shrunk(script)
        return None

    def draft(self) -> str:
        """Return the issue's text: with a script if one shows the break by itself, and else with what was verified."""
        blamed = self.blamed
        if script := self._script():
            old, new = (str(self._run(script, version)) for version in (blamed.last_good, blamed.first_bad))
            return issue_with_a_script(blamed, script, old, new, self.python)
        breakage = self.search.breakage
        result = self.search.runs.once(self._wheels(blamed.first_bad), breakage.selection)
        failure = next(filter(None, map(result.failure, breakage.failures)), next(iter(breakage.failures.values())))
        frames = migration.frames_within(failure, self._files(blamed.first_bad))
        return issue_without_a_script(blamed, failure.error, frames, self.python)

"""Draft the issue for a package's maintainers, with a script that shows the break without the user's project.

The tests are run once more, and their calls into the package are recorded. Those calls are written as a script. If the
script behaves differently on the last good release and the first bad one, it is shrunk and put into the issue.
"""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any

from harness.base.host.threads import Once
from harness.base.model.upgrade import Blamed
from harness.reports.parsing.outcomes import normalised_lines
from harness.results.pages.upgrade_issue import issue_with_a_script, issue_without_a_script
from harness.shrinking import cuts
from harness.shrinking.reducer import Reducer
from harness.sources.store import WheelStore, files_in_image

from .environments.secrets import Secrets
from .environments.suite import ContainerSuite
from .search import migration
from .search.interfaces import Wheels, is_from_index, key_of
from .search.releases import ReleaseSearch

_MOST_PROCESSES = 2
# A line of a traceback that is not indented, and is not one of Python's own headings.
_UNINDENTED_LINE = re.compile(r"(?m)^(?!Traceback|During|The above)\S.*")
# In the source of a string literal, the text up to and including a "\n".
_LINE_OF_A_STRING = re.compile(r"(?:[^\\]|\\[^n])*\\n")

# One call, as inside/watchers/calls.py records it.
_Call = Mapping[str, Any]


class _Prints(Enum):
    """Which results of its calls a script prints. Scripts are tried in this order."""

    NOTHING = auto()
    PLAIN_VALUES = auto()
    EVERYTHING = auto()


@dataclass(frozen=True)
class ScriptOutput:
    """What a script printed, and its error if it failed."""

    output: str
    error: str

    @property
    def error_class(self) -> str:
        return self.error.partition(":")[0]

    def is_like(self, other: "ScriptOutput") -> bool:
        """Compare two outputs, ignoring the error's message and whatever changes from run to run."""
        return normalised_lines(self.output) == normalised_lines(other.output) and self.error_class == other.error_class

    def __str__(self) -> str:
        return "\n".join(part for part in (self.output.rstrip(), self.error) if part)


def _write_script(calls: Sequence[_Call], prints: _Prints) -> str:
    lines = [f"import {module}" for module in calls[-1]["imports"]]
    for call in calls:
        variable = call["name"]
        if not variable:
            lines.append(call["call"])
            continue
        lines.append(f"{variable} = {call['call']}")
        if prints is _Prints.EVERYTHING or (prints is _Prints.PLAIN_VALUES and call["is_plain"]):
            lines.append(f"print(repr({variable}))")
    return "\n".join(lines) + "\n"


def scripts_from_calls(recorded_calls: str, secrets: Secrets) -> Iterator[str]:
    """Yield the scripts to try, for the processes that made the most calls. `recorded_calls` has lines of JSON."""
    calls_by_process = defaultdict(list)
    for line in recorded_calls.splitlines():
        # The lines include the events of other watchers, and the last may be cut off.
        with suppress(ValueError, KeyError, TypeError):
            call = json.loads(line)
            calls_by_process[call["pid"]].append(call)
    busiest = sorted(calls_by_process.values(), key=len, reverse=True)[:_MOST_PROCESSES]
    for calls in busiest:
        for prints in _Prints:
            yield secrets.hide(_write_script(calls, prints))


def _lines_of_strings(source: cuts.Source) -> list[cuts.Cut]:
    """Offer a cut for each line inside a string, since a string may hold a whole document of the user's."""
    line_cuts = []
    for node in source.walk():
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            start, end = source.span(node)
            lines_between_quotes = _LINE_OF_A_STRING.finditer(source.text, start + 1, end - 1)
            line_cuts += [cuts.Cut(*line.span()) for line in lines_between_quotes]
    return line_cuts


def _error_in(stderr: str) -> str:
    """Return one line for a failed script's error: the first line of its exception, or else the last of its output."""
    _, heading, last_traceback = stderr.rpartition("Traceback (most")
    unindented = _UNINDENTED_LINE.search(last_traceback)
    if heading and unindented:
        return unindented[0]
    lines = stderr.splitlines()
    return lines[-1] if lines else "It fails."


@dataclass(kw_only=True)
class Reporter:
    """Drafts the issue about one package, which both sides have from an index."""

    suite: ContainerSuite
    store: WheelStore
    search: ReleaseSearch
    blamed: Blamed
    python: str
    parallel_runs: int
    _outputs: Once[ScriptOutput] = field(default_factory=Once)

    def draft(self) -> str:
        """Return the issue's text. It has a script if one shows the break, and otherwise only the verified facts."""
        blamed = self.blamed
        script = self._find_script()
        if script:
            good_output = str(self._run(script, blamed.last_good))
            bad_output = str(self._run(script, blamed.first_bad))
            return issue_with_a_script(blamed, script, good_output, bad_output, self.python)
        breakage = self.search.breakage
        result = self.search.runs.run_once(self._wheels_with(blamed.first_bad), breakage.selection)
        failures = result.failures_among(breakage.failures)
        failure = next(iter(failures.values()), breakage.first_failure)
        frames = migration.frames_within(failure, self._module_paths(blamed.first_bad))
        return issue_without_a_script(blamed, failure.error, frames, self.python)

    def _wheels_with(self, version: str | None) -> Wheels:
        return self.search.wheels_with(str(version)) or {}

    def _module_paths(self, version: str | None) -> list[str]:
        """Return the paths that a release's modules have in a container."""
        tree = self.store.unpacked(self._wheels_with(version)[self.blamed.package])
        return [f"/{file.name}" for file in files_in_image(tree, self.python) if file.name.endswith(".py")]

    def _find_script(self) -> str | None:
        selection = self.search.breakage.selection
        for version in (self.blamed.first_bad, self.blamed.last_good):
            calls = self.suite.record_calls(self._module_paths(version), self._wheels_with(version), selection)
            for script in scripts_from_calls(calls, self.suite.secrets):
                if self._shows_the_break(script):
                    return self._shrink(script)
        return None

    def _run(self, script: str, version: str | None, attempt: int = 0) -> ScriptOutput:
        """Run a script on one release, without the project's files or local packages. Each attempt is run only once."""
        wheels = {name: wheel for name, wheel in self._wheels_with(version).items() if is_from_index(wheel)}
        return self._outputs.get((script, key_of(wheels), attempt), partial(self._run_in_container, script, wheels))

    def _run_in_container(self, script: str, wheels: Wheels) -> ScriptOutput:
        ranks = self.suite.run_script(wheels, script).ranks
        if not ranks or ranks[0].outcome == "running":
            return ScriptOutput(output="", error="It does not end.")
        rank = ranks[0]
        error = ""
        if rank.failed:
            error = _error_in(self.suite.secrets.hide(rank.stderr))
        return ScriptOutput(output=self.suite.secrets.hide(rank.stdout), error=error)

    def _behaves_the_same(self, script: str, version: str | None, other_version: str | None) -> bool:
        return self._run(script, version).is_like(self._run(script, other_version))

    def _differs(self, script: str) -> bool:
        """Say whether a script works on the last good release, and does something else on the first bad one."""
        if self._run(script, self.blamed.last_good).error:
            return False
        return not self._behaves_the_same(script, self.blamed.last_good, self.blamed.first_bad)

    def _is_repeatable(self, script: str) -> bool:
        for version in (self.blamed.last_good, self.blamed.first_bad):
            if not self._run(script, version).is_like(self._run(script, version, attempt=1)):
                return False
        return True

    def _shows_the_break(self, script: str) -> bool:
        if not self._differs(script) or not self._is_repeatable(script):
            return False
        if not self.blamed.fixed_in:
            return True
        # If the fixed release behaves like the bad one, the script shows some other change.
        return not self._behaves_the_same(script, self.blamed.fixed_in, self.blamed.first_bad)

    def _is_restored_by_the_fix(self, script: str) -> bool:
        """Say whether there is a fixed release, and a script behaves on it as on the last good one."""
        if not self.blamed.fixed_in:
            return False
        return self._behaves_the_same(script, self.blamed.fixed_in, self.blamed.last_good)

    def _shrink(self, script: str) -> str:
        first_bad = self.blamed.first_bad
        error_class = self._run(script, first_bad).error_class
        can_check_with_the_fix = self._is_restored_by_the_fix(script)

        def keeps_the_break(smaller: str) -> bool:
            if self._run(smaller, first_bad).error_class != error_class or not self._differs(smaller):
                return False
            return not can_check_with_the_fix or self._is_restored_by_the_fix(smaller)

        passes = [cuts.top_statements]
        # With other data, the new release's result may be the right one. Only a fix can tell, so only then is data cut.
        if can_check_with_the_fix:
            passes += [cuts.items, _lines_of_strings]
        reducer = Reducer(script, keeps_the_break, self.parallel_runs, ())
        reducer.reduce(passes)
        smallest = reducer.history[-1]
        if self._is_repeatable(smallest):
            return smallest
        return script

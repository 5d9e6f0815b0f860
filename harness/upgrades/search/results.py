"""How each test ended in one run of the project's command."""

import re
from collections.abc import Iterable
from dataclasses import field

from harness.base.model.upgrade import COMMAND
from harness.base.model.values import value
from harness.judge.message_matching import is_same_message

# Finds "JSONDecodeError" in "json.decoder.JSONDecodeError: Expecting value".
_ERROR_CLASS = re.compile(r"(?:\w+\.)*(\w+)(?::|$)")
# Splits "tests/test_a.py::test_f" into "tests", "/test_a", ".py" and "::test_f".
_BEFORE_A_SEPARATOR = re.compile(r"(?=::|[/.])")


def without_parameters(test: str) -> str:
    """Turn "test_f[1.2]" into "test_f". A test's parameters may differ from release to release."""
    return test.partition("[")[0]


@value
class Failure:
    """Why one test failed."""

    error: str
    traceback: str = ""
    missing: str | None = None
    """If the test needed something that the sandbox does not have: a message that names it, and the flag for it."""
    cases: int = 1
    """How many of the test's subtests or cases failed."""
    timeout: float | None = None
    """The time limit in seconds, if the run was stopped at that limit."""

    @property
    def error_class(self) -> str:
        """The name of the exception's class, or "" if the error does not start with one."""
        # pytest shows a failed assertion as "assert 1 == 2", without the class.
        if self.error.startswith("assert"):
            return "AssertionError"
        first_line = self.error.partition("\n")[0]
        match = _ERROR_CLASS.match(first_line)
        return match[1] if match else ""

    def is_like(self, other: "Failure") -> bool:
        """Say whether two failures are the same error. A failed assertion may show different values each time."""
        if self.error_class != other.error_class:
            return False
        return self.error_class == "AssertionError" or is_same_message(self.error, other.error)


@value
class SuiteResult:
    """The result of one run of the command."""

    passed: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()
    failed: dict[str, Failure] = field(default_factory=dict)
    """The keys are tests, files or classes whose tests could not be loaded, and COMMAND."""
    has_runner: bool = False
    """Whether the command started pytest or unittest."""
    is_complete: bool = True
    """Whether the command ran to its end, so that no test was left out."""
    status: int | None = None
    """The command's exit status."""
    output: str = ""
    """The last lines that the command printed."""
    seconds: float = 0
    durations: dict[str, float] = field(default_factory=dict)
    """The time in seconds of each test that was started."""

    def failure(self, test: str) -> Failure | None:
        """Return why a test did not pass, or None if it passed, was skipped or was not reached.

        That is the test's own failure, or that of its class, file or folder. If no test was started at all, it is the
        failure of the command.
        """
        if test in self.passed or test in self.skipped:
            return None
        parts = _BEFORE_A_SEPARATOR.split(test)
        for length in range(len(parts), -1, -1):
            scope = "".join(parts[:length])
            if scope in self.failed:
                return self.failed[scope]
        if self.durations:
            return None
        return self.failed.get(COMMAND)

    def failures_among(self, tests: Iterable[str]) -> dict[str, Failure]:
        """Return those of the tests that did not pass, in the same order, each with its failure."""
        failures = {}
        for test in tests:
            failure = self.failure(test)
            if failure:
                failures[test] = failure
        return failures

    @property
    def passed_tests(self) -> frozenset[str]:
        """The tests that passed. COMMAND counts as a test only if the command starts no test runner."""
        if self.has_runner:
            return self.passed - {COMMAND}
        return self.passed

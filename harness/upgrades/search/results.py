"""How each test ended in one run of the project's command."""

import re
from dataclasses import field

from harness.base.model.values import value
from harness.judge.message_matching import is_same_message

# Stands for a test, where the command as a whole passes or fails.
COMMAND = "the command"
_CLASS = re.compile(r"(?:\w+\.)*(\w+)(?::|$)")


def function_of(test: str) -> str:
    """Name a test without its parameters, which may differ from release to release."""
    return test.partition("[")[0]


@value
class Failure:
    """Why one test failed."""

    error: str
    traceback: str = ""
    missing: str | None = None
    """What it lacked that only the sandbox withholds, with the flag that supplies it."""
    cases: int = 1
    """How many of the test's subtests or cases failed."""
    timeout: float | None = None
    """The limit in seconds, if the run ended at that."""

    @property
    def error_class(self) -> str:
        if self.error.startswith("assert"):
            return "AssertionError"
        found = _CLASS.match(self.error.partition("\n")[0])
        return found[1] if found else ""

    def is_like(self, other: "Failure") -> bool:
        """Say whether two failures are the same error. A failed assertion may show other values each time."""
        if self.error_class != other.error_class:
            return False
        return self.error_class == "AssertionError" or is_same_message(self.error, other.error)


@value
class SuiteResult:
    """One run of the command."""

    passed: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()
    failed: dict[str, Failure] = field(default_factory=dict)
    """By test, by each file or class whose tests could not be loaded, and for COMMAND."""
    has_runner: bool = False
    """Whether pytest or unittest was started."""
    is_complete: bool = True
    """Whether the command ran to its end, so that every test had its turn."""
    status: int | None = None
    """The command's exit status."""
    output: str = ""
    """Its last lines."""
    seconds: float = 0
    durations: dict[str, float] = field(default_factory=dict)
    """The seconds of each test that was started."""

    def failure(self, test: str) -> Failure | None:
        """Return why a test did not pass: its own failure, its file's, or that of a command that started no test."""
        if test in self.passed or test in self.skipped:
            return None
        parts = re.split(r"(?=::|[/.])", test)
        for end in range(len(parts), -1, -1):
            if failure := self.failed.get("".join(parts[:end])):
                return failure
        return None if self.durations else self.failed.get(COMMAND)

    @property
    def passed_tests(self) -> frozenset[str]:
        """The tests that passed. A command that starts no test runner counts as one test."""
        return self.passed - {COMMAND} if self.has_runner else self.passed

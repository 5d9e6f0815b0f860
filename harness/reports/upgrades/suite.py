"""Run the project's command on a set of packages, confined as any probe is, and say how each test ended."""

import hashlib
import json
import re
import shutil
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.base.errors import InputError, MachineError, RecipeError
from harness.base.host.disk import write_atomically
from harness.base.model.lock import Lock
from harness.base.model.observation import Run
from harness.base.model.values import digest, from_json, to_json
from harness.containers.executors.job import Job, run_step
from harness.inside.events import ATTACHMENT
from harness.judge.verdicts import judge_run
from harness.pipeline.session import Session
from harness.recipes import Recipe, parse_recipe, plan

from .application import Application
from .around import source_of
from .shelf import Shelf

FOLDER = "_repro_upgrade"
WHOLE = "the command"
"""Stands for a test, where the command as a whole fails."""
_DRIVER = f"{FOLDER}/_run_command.py"
_ERROR = re.compile(r"(?m)^(?:E +|\[rank\d+\]: )?((?:\w+\.)*\w*(?:Error|Exception|Warning|Failed|Exit)\b.*)")


@dataclass(frozen=True)
class Tested:
    """One run of the command."""

    passed: frozenset[str] = frozenset()
    failed: dict[str, str] = field(default_factory=dict)
    """The error of each test, of each file that could not be collected, and of WHOLE."""
    has_tests: bool = False
    output: str = ""
    seconds: float = 0

    def error(self, test: str) -> str | None:
        """Return why a test did not pass: its own error, its file's, or the command's. None if it has none."""
        if test in self.passed:
            return None
        parts = re.split(r"(?=::|/)", test)
        names = ("".join(parts[:end]) for end in range(len(parts), -1, -1))
        return next(
            (self.failed[name] for name in names if name in self.failed),
            None if self.has_tests else self.failed.get(WHOLE),
        )


def kind_of(error: str) -> str:
    """Return the class of an error, by which two failures are told apart."""
    found = _ERROR.match(error)
    return (
        re.split(r"\W", found[1].partition(":")[0].rpartition(".")[2])[0]
        if found
        else "AssertionError" * error.startswith("assert")
    )


def _whole_error(run: Run) -> str | None:
    judged = judge_run(run, [])
    if judged.result == "clean":
        return None
    printed = "".join(rank.stdout + rank.stderr for rank in run.ranks)
    errors = [line for line in _ERROR.findall(printed) if "ChildFailedError" not in line]
    return errors[-1][:500] if errors and judged.reason in ("exit", "exception") else judged.detail


def _tested(answer: bytes) -> Tested:
    try:
        run, lines = from_json(Run, answer), json.loads(answer)["attachment"].splitlines()
    except ValueError:
        raise MachineError("a container's report could not be read") from None
    whole, states, failed = _whole_error(run), dict[str, str](), dict[str, str]()
    for line in lines:
        # The run may have been ended in the middle of a line.
        with suppress(ValueError, TypeError):
            test, state, error = map(str, json.loads(line))
            states[test] = state
            failed |= {test: failed.get(test, error)} if state in ("failed", "uncollected") else {}
    failed |= {test: whole or "it did not end" for test, state in states.items() if state == "started"}
    passed = {test for test, state in states.items() if state == "passed" and test not in failed}
    output = "\n".join("".join(rank.stdout + rank.stderr for rank in run.ranks).splitlines()[-30:])
    ending = {WHOLE: whole} if whole else {}
    return Tested(frozenset(passed | (set() if whole else {WHOLE})), failed | ending, bool(states), output, run.seconds)


def recipe_for(keys: Mapping[str, object]) -> Recipe:
    """Make the recipe whose probe runs the command. `keys` are the user's, as a recipe spells them."""
    own = {"probe": _DRIVER, "matrix": {"project": "0"}, "symptom": {"exit": 0}}
    try:
        return parse_recipe(
            json.dumps({**keys, **own}).encode(), Path("upgrade.yaml"), {_DRIVER: source_of("run_command")}
        )
    except RecipeError as error:
        raise InputError(error.cause) from None


class Suite:
    """Runs are kept on disk until `finish`, so that a killed call goes on where it stopped."""

    def __init__(self, session: Session, application: Application, shelf: Shelf, recipe: Recipe) -> None:
        self._executor, self._shelf, self._recipe, self._command = session.executor, shelf, recipe, application.command
        self._files = application.files | shelf.own.generated
        contents = {name: hashlib.sha256(content).hexdigest() for name, content in self._files.items()}
        self._journal = session.cache.path(
            "upgrades", f"runs-{digest(contents, self._command, recipe.text.hex())[:16]}"
        )
        self._timeout = recipe.spec.timeout

    def expect(self, seconds: float) -> None:
        """Note how long the tests take when they pass, so that a hang does not cost the whole timeout each time."""
        self._timeout = min(self._recipe.spec.timeout, max(30, 10 * seconds))

    def ask(self, lock: Lock, files: Mapping[str, bytes], order: Mapping[str, object], runs: int = 1) -> list[bytes]:
        """Run a command among these files, and return each run's envelope."""
        (cell,) = plan.matrix(self._recipe.without_releases(), lambda name: {}, lock.base.arch)
        trial = replace(plan.trial(self._recipe, cell), timeout=self._timeout)
        sandbox, size = plan.sandbox(self._recipe, cell, trial), 2 * sum(map(len, files.values()))
        step = run_step(
            self._recipe, trial, lock, replace(sandbox, tmp=sandbox.tmp + size, memory=sandbox.memory + size)
        )
        step = replace(step, request=step.request | {"wants_attachment": True})
        whole = json.dumps({"command": self._command, "tests": None, "attachment": ATTACHMENT, **order}).encode()
        ours = {f"{FOLDER}/_note_tests.py": source_of("note_tests"), f"{FOLDER}/order.json": whole}
        wheels = self._shelf.wheel_files(lock)
        self._executor.announce([lock])
        job = Job(steps=(step,) * runs, files={**files, **ours, **self._recipe.files}, wheels=wheels, cell=lock.id)
        return list(self._executor.run(job).answers)

    def with_hook(self, lock: Lock, tests: Collection[str] | None, hook: bytes) -> str:
        """Run the tests once with a `sitecustomize` of ours, and return what that attached."""
        files, order = self._files | {f"{FOLDER}/sitecustomize.py": hook}, {"tests": tests and sorted(tests)}
        return str(json.loads(self.ask(lock, files, order | {"attachment": "/dev/null"})[0])["attachment"])

    def run(self, lock: Lock, tests: Collection[str] | None, runs: int = 1) -> list[Tested]:
        """Run those tests, or all, until the set of packages has had at least that many runs, and return them all."""
        path, known = self._journal / f"{lock.id}-{digest(tests and sorted(tests))[:16]}.json", list[Tested]()
        with suppress(OSError, ValueError):
            known = from_json(_Runs, path.read_bytes()).runs
        if len(known) < runs:
            known += map(_tested, self.ask(lock, self._files, {"tests": tests and sorted(tests)}, runs - len(known)))
            write_atomically(path, to_json(_Runs(known)))
        return known

    def run_each(self, locks: Collection[Lock], tests: Collection[str] | None, runs: int = 1) -> list[list[Tested]]:
        """Run several sets of packages side by side."""
        distinct, pool = {lock.id: lock for lock in locks}, ThreadPoolExecutor(len(locks) or 1)
        try:
            ran = dict(
                zip(distinct, pool.map(lambda lock: self.run(lock, tests, runs), distinct.values()), strict=True)
            )
        finally:
            pool.shutdown(wait=False)
        return [ran[lock.id] for lock in locks]

    def finish(self) -> None:
        shutil.rmtree(self._journal, ignore_errors=True)


@dataclass(frozen=True)
class _Runs:
    runs: list[Tested]

"""Run commits as cells: each is built in a container, and run in the place of a release, with the same dependencies."""

import hashlib
import io
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Self

from harness.base.errors import InputError, Untestable
from harness.base.host.threads import Once
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock, WheelFile
from harness.base.model.record import Entry
from harness.base.model.values import digest
from harness.base.model.verdict import Verdict
from harness.environments.builds.project import SourceTree, find_project_folder
from harness.environments.candidates.building import build_for_cell
from harness.environments.candidates.candidate import Candidate, compiled_modules_of
from harness.environments.candidates.protocol import CandidateCode
from harness.recipes import plan
from harness.sources.git import Repository
from harness.sources.metadata import is_metadata

from .preparation import open_record_store, reconcile
from .runner import Runner
from .tasks import CellTask


def open_commit_runner(runner: Runner, *, apply_ruling: bool) -> Runner:
    """Open a runner for commits. They have a record of their own, from which an interrupted search resumes."""
    record_store = open_record_store(runner.record_store.folder / "commits", runner.recipe)
    reconcile(record_store, runner.plan, runner.run_context)
    ruled_like = runner if apply_ruling else None
    return Runner(runner.plan, runner.run_context, record_store, ruled_like=ruled_like)


def _label(commit: str) -> str:
    return f"commit {commit[:10]}"


def _content_digest(wheel: WheelFile) -> str:
    """Hash what a wheel installs. Its long description is left out, and so is RECORD, which has a hash of that."""
    hashes = {}
    with zipfile.ZipFile(io.BytesIO(wheel.content)) as archive:
        for name in archive.namelist():
            if name.endswith(".dist-info/RECORD"):
                continue
            content = archive.read(name)
            if is_metadata(name):
                content, _, _description = content.partition(b"\n\n")
            hashes[name] = hashlib.sha256(content).hexdigest()
    return digest(hashes)[:12]


class CommitCells:
    """Runs commits in the place of one cell. Commits that install the same files share a cell, and so its runs.

    Every commit gets the dependencies of the commit `anchor`, and the build tools that were current at `build_date`.
    """

    def __init__(
        self,
        runner: Runner,
        repository: Repository,
        cell: Cell,
        *,
        anchor: str,
        build_date: datetime,
        tag_prefix: str,
        quiet: bool,
    ) -> None:
        self._runner = runner
        self._repository = repository
        self._cell = cell
        self._anchor = anchor
        self._build_date = build_date
        self._tag_prefix = tag_prefix
        self._quiet = quiet
        self._by_commit: Once[Candidate] = Once()
        self._by_content: Once[Candidate] = Once()
        self._compiled_modules: dict[str, set[str]] = {}
        # Every candidate holds this very set, so `expect_modules_of` also reaches those that are built already.
        self._expected_modules: set[str] = set()

    @classmethod
    def open(
        cls,
        runner: Runner,
        repository: Repository,
        reference: Cell,
        *,
        anchor: str,
        newest: str,
        tag_prefix: str = "",
        quiet: bool = False,
    ) -> Self:
        """Choose the reference cell's Python, and take the build date from the commit `newest`."""
        cell = runner.locks.with_chosen_python(reference.but())
        build_date = datetime.fromisoformat(repository.describe(newest).date)
        return cls(runner, repository, cell, anchor=anchor, build_date=build_date, tag_prefix=tag_prefix, quiet=quiet)

    def run(self, runs_by_commit: Mapping[str, int]) -> dict[str, Entry]:
        """Return each commit's entry, with at least that many runs. One that does not build is untestable."""
        with ThreadPoolExecutor(self._runner.capacity) as pool:
            prepared = list(pool.map(self._prepare, runs_by_commit.keys(), runs_by_commit.values()))
        tasks = {task.cell.key: task for task in prepared if isinstance(task, CellTask)}
        results = self._runner.run_or_raise(list(tasks.values()))
        entries_by_key = dict(zip(tasks, results, strict=True))

        entries = {}
        for commit, task_or_entry in zip(runs_by_commit, prepared, strict=True):
            if isinstance(task_or_entry, CellTask):
                entries[commit] = entries_by_key[task_or_entry.cell.key]
            else:
                entries[commit] = task_or_entry
        return entries

    def lock(self, entry: Entry) -> Lock:
        return self._runner.lock(entry)

    def expect_modules_of(self, *ends: str) -> None:
        """From now on, a commit is not clean if it lacks a compiled module that all these commits have."""
        self._expected_modules.update(set.intersection(*(self._compiled_modules[end] for end in ends)))

    def _prepare(self, commit: str, runs: int) -> CellTask | Entry:
        """Build a commit, and return the task that runs it. If it does not build, return its entry."""
        try:
            candidate = self._candidate(commit)
        except Untestable as cause:
            blank = self._runner.plan.blank_entry(self._cell.but(candidate=_label(commit)))
            return replace(blank, verdict=Verdict.UNTESTABLE, reason=cause.reason, detail=cause.detail)
        cell = self._cell.but(candidate=candidate.label)
        return CellTask(cell, runs, resume=True, candidate=candidate, quiet=self._quiet)

    def _candidate(self, commit: str) -> Candidate:
        """Return a commit as a candidate. Raises Untestable if it gives no wheel of the subject."""
        try:
            return self._by_commit.get(commit, partial(self._build_candidate, commit))
        except (InputError, zipfile.BadZipFile) as error:
            raise Untestable("build", str(error)) from None

    def _build_candidate(self, commit: str) -> Candidate:
        wheel = self._build_wheel(commit)
        self._compiled_modules[commit] = compiled_modules_of(wheel)
        content = _content_digest(wheel)
        code = CandidateCode(f"{_label(commit)} ({content})", lambda *_: wheel)
        anchor = self._anchor_for(commit)
        candidate = self._by_content.get(content, lambda: Candidate(code, self._expected_modules, anchor))
        # Installing it now shows whether it is a wheel of the subject, and whether its requirements can be met.
        candidate.apply_to(self._runner.run_context, self._cell, plan.trial_for(self._runner.recipe, self._cell))
        return candidate

    def _build_wheel(self, commit: str) -> WheelFile:
        files = self._repository.files(commit)
        folder = find_project_folder(self._cell.subject, files)
        lineage = self._repository.key
        project = SourceTree(_label(commit), files, folder=folder, repository_key=lineage, tag_prefix=self._tag_prefix)
        return build_for_cell(self._runner.run_context, project, self._cell, self._build_date)

    def _anchor_for(self, commit: str) -> Candidate | None:
        """Return the candidate whose dependencies this commit gets, if there is one."""
        if commit == self._anchor:
            return None
        try:
            return self._candidate(self._anchor)
        except Untestable:
            return None

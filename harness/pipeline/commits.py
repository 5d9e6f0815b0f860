"""Commits as cells: each is built in a container, and run in the place of one release with that one's packages."""

import hashlib
import io
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from harness.base.errors import InputError, Untestable
from harness.base.host.threads import Once
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock, WheelFile
from harness.base.model.record import Entry
from harness.base.model.values import digest
from harness.base.model.verdict import Verdict
from harness.environments.builds.project import Project, folder_of
from harness.environments.candidates.building import build_for
from harness.environments.candidates.candidate import Candidate, compiled_modules_of
from harness.environments.candidates.protocol import CandidateCode
from harness.recipes import plan
from harness.sources.git import Repository
from harness.sources.metadata import is_metadata

from .preparation import open_record_store, reconcile
from .runner import Runner
from .tasks import CellTask


def _installed(file: WheelFile) -> str:
    """Name what a wheel installs. Its long description is left out, and so is the list of hashes that covers it."""
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        contents = {name: archive.read(name) for name in archive.namelist() if not name.endswith(".dist-info/RECORD")}
    for name in filter(is_metadata, contents):
        contents[name] = contents[name].partition(b"\n\n")[0]
    return digest({name: hashlib.sha256(content).hexdigest() for name, content in contents.items()})[:12]


def for_commits(runner: Runner) -> Runner:
    """Open a runner for commits. Commits have a record of their own, by which an interrupted search resumes."""
    record_store = open_record_store(runner.record_store.folder / "commits", runner.recipe)
    reconcile(record_store, runner.plan, runner.run_context)
    return Runner(runner.plan, runner.run_context, record_store)


class CommitCells:
    """Runs commits as cells. Commits that install the same files share a cell, and so its runs."""

    def __init__(
        self,
        runner: Runner,
        repository: Repository,
        cell: Cell,
        anchor: str,
        newest: str,
        tag_prefix: str = "",
        *,
        quiet: bool = False,
    ) -> None:
        """Run commits in the place of one cell.

        Every commit gets the packages of the commit `anchor`, and the build tools of the day of `newest`.
        """
        self._anchor, self._quiet = anchor, quiet
        self._runner, self._repository, self._tag_prefix = runner, repository, tag_prefix
        self._cell = runner.locks.settled(cell.but())
        self._day = datetime.fromisoformat(repository.describe(newest).date)
        self._built: Once[Candidate] = Once()
        self._candidates: Once[Candidate] = Once()
        self._modules: dict[str, set[str]] = {}
        self._expected: set[str] = set()

    def expect_modules_of(self, *ends: str) -> None:
        """Note the compiled modules of the two ends.

        From now on, a commit that lacks a compiled module which both ends have is not clean for that.
        """
        self._expected.update(set.intersection(*(self._modules[end] for end in ends)))

    def _build(self, commit: str) -> Candidate:
        """Build a commit as a candidate. Raises Untestable if it gives no wheel of the subject."""
        run_context, subject, label = self._runner.run_context, self._cell.subject, f"commit {commit[:10]}"
        try:
            files = self._repository.files(commit)
            folder, lineage = folder_of(subject, files), self._repository.key
            project = Project(label, files, folder=folder, lineage=lineage, tag_prefix=self._tag_prefix)
            file = build_for(run_context, project, self._cell, self._day)
            self._modules[commit], content = compiled_modules_of(file), _installed(file)
            change = CandidateCode(f"{label} ({content})", lambda *_: file)
            like = None
            with suppress(Untestable):
                like = None if commit == self._anchor else self._candidate(self._anchor)
            candidate = self._candidates.get(content, lambda: Candidate(change, self._expected, like))
            candidate.applied(run_context, self._cell, plan.trial(self._runner.recipe, self._cell))
        except (InputError, zipfile.BadZipFile) as error:
            raise Untestable("build", str(error)) from None
        return candidate

    def _candidate(self, commit: str) -> Candidate:
        return self._built.get(commit, partial(self._build, commit))

    def _order(self, commit: str, runs: int) -> CellTask | Entry:
        try:
            candidate = self._candidate(commit)
        except Untestable as cause:
            blank = self._runner.plan.blank_entry(self._cell.but(candidate=f"commit {commit[:10]}"))
            return replace(blank, verdict=Verdict.UNTESTABLE, reason=cause.reason, detail=cause.detail)
        return CellTask(self._cell.but(candidate=candidate.label), runs, True, candidate, quiet=self._quiet)

    def run(self, wanted: Mapping[str, int]) -> dict[str, Entry]:
        with ThreadPoolExecutor(self._runner.capacity) as pool:
            made = dict(zip(wanted, pool.map(self._order, wanted, wanted.values()), strict=True))
        orders = {one.cell.key: one for one in made.values() if isinstance(one, CellTask)}
        entries = dict(zip(orders, self._runner.run_all(list(orders.values())), strict=True))
        return {commit: entries[one.cell.key] if isinstance(one, CellTask) else one for commit, one in made.items()}

    def lock(self, entry: Entry) -> Lock:
        return self._runner.lock(entry)

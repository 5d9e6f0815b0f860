"""Find the commit that brought or fixed a bug, from a boundary between releases or from two refs.

This module finds the two ends in git, and records the answer. `search/commits.py` decides which commit to run next.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.base.errors import InputError
from harness.base.model.cell import Cell
from harness.base.model.commits import CommitEffect, CommitSearch
from harness.base.model.lock import differences
from harness.base.model.record import Entry, Head
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import count, one_line
from harness.judge.claims import Claims, claims_even_if_dismissed
from harness.judge.spans import Boundary, Doubt, dependencies_differ
from harness.recipes import plan
from harness.sources.git import Repository

from .commits import CommitCells, open_commit_runner
from .head import open_repository
from .reference_cells import choose_reference_cells
from .runner import Runner
from .search.cell_predicate import CommitPredicate, conclusive_runs
from .search.commits import Bisection
from .search.history import MOST_COMMITS, History
from .search.tags import Tag, find_release_tag

NO_BOUNDARY = "No release of the package itself is known to introduce or fix the bug, so no commit was looked for."
# The values of `Claims.on_main` with which the verdict changes between the newest release and the head.
_HEAD_DIFFERS = ("only on main", "back on main", "fixed on main")


def search_commits_at_boundaries(runner: Runner, repository: Repository | str) -> list[CommitSearch]:
    """Search the commits at each boundary, and between the releases and the head if their verdicts differ.

    A boundary that is caused by a dependency is left out. If there is nothing to search, no repository is opened.
    """
    claimed = claims_even_if_dismissed(runner.record)
    boundaries = _searchable_boundaries(runner, claimed)
    head = claimed.head if claimed.on_main in _HEAD_DIFFERS else None
    if not boundaries and not (head and head.cells):
        return []

    if isinstance(repository, str):
        repository = open_repository(runner, repository)
    searcher = _CommitSearcher(runner, repository, commit_runner=open_commit_runner(runner, apply_ruling=True))
    searches = []
    for boundary in boundaries:
        searches.append(_save(runner, searcher.between_releases(boundary)))
    if head:
        for entry in head.cells:
            search = searcher.to_head(head, entry)
            if search:
                searches.append(_save(runner, search))
    return searches


def search_commits_between_refs(runner: Runner, address: str, good: str, bad: str) -> list[CommitSearch]:
    """Search the commits between a clean ref and an affected one, in each series. Either may be the older."""
    cells = choose_reference_cells(runner)
    if not cells:
        raise InputError(f"{runner.recipe.path}: none of its series can run here")
    repository = open_repository(runner, address)
    searcher = _CommitSearcher(runner, repository, commit_runner=open_commit_runner(runner, apply_ruling=True))
    return [_save(runner, searcher.between_refs(cell, good=good, bad=bad)) for cell in cells]


def _searchable_boundaries(runner: Runner, claimed: Claims) -> list[Boundary]:
    boundaries = []
    for finding in claimed.affected:
        for boundary in (finding.newest.start, finding.newest.fix):
            if boundary and boundary.doubt is not Doubt.DEPENDENCY and runner.can_run(boundary.bad):
                boundaries.append(boundary)
    return boundaries


def _save(runner: Runner, search: CommitSearch) -> CommitSearch:
    """Store a search, in place of an earlier one for the same series and turn."""
    key = (search.series.series, search.turn)
    others = [other for other in runner.record_store.record.commits if (other.series.series, other.turn) != key]
    runner.record_store.set_fields(commits=(*others, search))
    return search


@dataclass(frozen=True, kw_only=True)
class _Ends:
    """The two commits between which a search runs, and how to run them."""

    old: str
    new: str
    new_reference: Cell
    """The reference cell for the first try, in which every commit gets the dependencies of `new`."""
    old_reference: Cell | None
    """The one for a second try, with those of `old`: the older sources may not work with the newer packages."""
    affected: Entry | None
    """A cell that has the bug, from which its rate is known."""
    tag_prefix: str = ""


@dataclass(frozen=True)
class _StartedSearch:
    """A search whose two ends have been run."""

    cells: CommitCells
    predicate: CommitPredicate
    bisection: Bisection
    ends_agree: bool
    """Whether they gave the expected verdicts."""


class _CommitSearcher:
    """Searches one repository. `runner` has the recipe's record, and `commit_runner` that of the commits."""

    def __init__(self, runner: Runner, repository: Repository, *, commit_runner: Runner) -> None:
        self._runner = runner
        self._repository = repository
        self._commit_runner = commit_runner

    def between_releases(self, boundary: Boundary) -> CommitSearch:
        """Search between the tags of a boundary's two releases."""
        old, new = sorted((boundary.good, boundary.bad), key=lambda entry: entry.order)
        turn: CommitEffect = "introduced" if new is boundary.bad else "fixed"
        search = self._new_search(turn, boundary.bad, old=old.version, new=new.version)
        search = replace(search, fingerprints=(boundary.good.fingerprint, boundary.bad.fingerprint))

        old_tag = self._tag_of(old)
        new_tag = self._tag_of(new)
        if not old_tag:
            return replace(search, hindrance="no-tag", detail=old.version)
        if not new_tag:
            return replace(search, hindrance="no-tag", detail=new.version)
        old_reference = old if dependencies_differ(old, new) else None
        ends = _Ends(
            old=self._commit_of(old_tag),
            new=self._commit_of(new_tag),
            new_reference=new,
            old_reference=old_reference,
            affected=boundary.bad,
            tag_prefix=new_tag.prefix,
        )
        return self._bisect(search, ends)

    def to_head(self, head: Head, entry: Entry) -> CommitSearch | None:
        """Search from the newest release, or from a reported commit, to the head. `entry` is one of the head's cells.

        Return None if the head has the same verdict as that release, or one of them has none.
        """
        head_has_bug = entry.verdict in AFFECTED
        reported = self._runner.record.reported_commit
        if not head_has_bug and reported and reported.is_affected:
            return self.between_refs(entry.but(candidate=None), good=head.commit, bad=reported.commit)

        release = self._newest_conclusive_release(entry)
        if not release or not entry.was_run or entry.reason:
            return None
        release_has_bug = release.verdict in AFFECTED
        if release_has_bug == head_has_bug:
            return None

        turn: CommitEffect
        if head_has_bug:
            turn = "introduced"
            affected = entry
        else:
            turn = "fixed"
            affected = release
        search = self._new_search(turn, release, old=release.version, new=head.commit[:12])
        tag = self._tag_of(release)
        if not tag:
            return replace(search, hindrance="no-tag", detail=release.version)
        ends = _Ends(
            old=self._commit_of(tag),
            new=self._repository.fetch_ref(head.commit),
            new_reference=release,
            old_reference=release,
            affected=affected,
            tag_prefix=tag.prefix,
        )
        return self._bisect(search, ends)

    def between_refs(self, cell: Cell, *, good: str, bad: str) -> CommitSearch:
        """Search for the commit that brought the bug to `bad` or, if there is none, the one that fixed it in `good`."""
        good_commit = self._repository.find(good) or self._repository.fetch_ref(good)
        bad_commit = self._repository.find(bad) or self._repository.fetch_ref(bad)
        if good_commit == bad_commit:
            raise InputError(f"--good {good} and --bad {bad} are the same commit")
        affected = self._runner.entry(cell)
        if affected and affected.verdict not in AFFECTED:
            affected = None
        ends = _Ends(old=good_commit, new=bad_commit, new_reference=cell, old_reference=cell, affected=affected)

        branch_points = self._repository.merge_bases(good_commit, bad_commit)
        bad_is_ancestor = bad_commit in branch_points
        if not bad_is_ancestor:
            search = self._bisect(self._new_search("introduced", cell, old=good, new=bad), ends)
            # If the bug was already there where the two branches parted, the clean one has a fix.
            was_in_both = search.hindrance == "other-branch" and search.suspects[0].hash in branch_points
            if not was_in_both:
                return search
        reversed_ends = replace(ends, old=bad_commit, new=good_commit)
        return self._bisect(self._new_search("fixed", cell, old=bad, new=good), reversed_ends)

    def _new_search(self, turn: CommitEffect, cell: Cell, *, old: str, new: str) -> CommitSearch:
        recipe_part = plan.fingerprint(self._runner.recipe, cell)
        return CommitSearch(turn=turn, series=cell.but(), old=old, new=new, recipe_part=recipe_part)

    def _tag_of(self, release: Entry) -> Tag | None:
        return find_release_tag(release.subject, release.version, self._repository.tags())

    def _commit_of(self, tag: Tag) -> str:
        return self._repository.find("refs/tags/" + tag.name) or ""

    def _newest_conclusive_release(self, cell: Cell) -> Entry | None:
        """Return the newest release of this cell's series that is known to be affected or clean."""
        finding = claims_even_if_dismissed(self._runner.record).finding_for(cell)
        if not finding:
            return None
        for entry in reversed(finding.entries):
            if entry.verdict in (*AFFECTED, Verdict.NOT_REPRODUCED):
                return entry
        return None

    def _bisect(self, search: CommitSearch, ends: _Ends) -> CommitSearch:
        """Check that both ends give the expected verdicts, and then search between them. Fill in the answer."""
        parents = self._repository.parents_between(ends.old, ends.new)
        if len(parents) > MOST_COMMITS:
            raise InputError(
                f"{len(parents)} commits lie between {search.old} and {search.new}; the limit is {MOST_COMMITS}"
            )
        self._runner.progress.notice(f"Searching {count(len(parents), 'commit')} from {search.old} to {search.new}.")
        search = replace(search, commit_count=len(parents))

        started = self._run_ends(search.turn, ends, ends.new_reference, anchor=ends.new)
        if not started.ends_agree and ends.old_reference:
            started = self._run_ends(search.turn, ends, ends.old_reference, anchor=ends.old)
        if not started.ends_agree or not parents:
            old_result = _describe_verdict(search.old, started.predicate.entries[ends.old])
            new_result = _describe_verdict(search.new, started.predicate.entries[ends.new])
            return replace(search, hindrance="ends-disagree", detail=f"{old_result}, and {new_result}")

        started.cells.expect_modules_of(ends.old, ends.new)
        branch_points = [commit for commit in self._repository.merge_bases(ends.old, ends.new) if commit != ends.old]
        result = started.bisection.search(History(parents), branch_points)
        entries = started.predicate.entries
        search = replace(search, tried=len(entries), hindrance=result.hindrance)
        if not result.commit:
            return self._with_suspects(search, result.suspects, entries)
        first_parent = parents[result.commit][0]
        lock_before = started.cells.lock(entries[first_parent])
        lock_after = started.cells.lock(entries[result.commit])
        changed = differences(lock_before, lock_after, ignoring=search.series.subject)
        return replace(search, commit=self._repository.describe_with_link(result.commit), changed=changed)

    def _run_ends(self, turn: CommitEffect, ends: _Ends, reference: Cell, *, anchor: str) -> _StartedSearch:
        """Build and run both ends, with the dependencies of the commit `anchor`."""
        cells = CommitCells.open(
            self._commit_runner, self._repository, reference, anchor=anchor, newest=ends.new, tag_prefix=ends.tag_prefix
        )
        predicate = CommitPredicate(cells, self._runner.runs)
        bisection = Bisection(predicate, turn)
        runs = conclusive_runs(ends.affected) if ends.affected else 1
        ends_agree = bisection.ends_agree(ends.old, ends.new, runs)
        return _StartedSearch(cells, predicate, bisection, ends_agree=ends_agree)

    def _with_suspects(
        self, search: CommitSearch, suspects: Sequence[str], entries: Mapping[str, Entry]
    ) -> CommitSearch:
        """Fill in the range of commits that it may be, and why the first one without an answer has none."""
        detail = ""
        for commit in suspects:
            entry = entries.get(commit)
            if entry and (entry.reason or entry.crashed_at_exit):
                detail = _describe_verdict(commit[:10], entry)
                break
        first_and_last = dict.fromkeys([*suspects[:1], *suspects[-1:]])
        linked = tuple(self._repository.describe_with_link(commit) for commit in first_and_last)
        return replace(search, suspects=linked, suspect_count=len(suspects), detail=detail)


def _describe_verdict(name: str, entry: Entry) -> str:
    verdict = f"{name} is {entry.verdict}"
    if entry.crashed_at_exit:
        return f"{verdict}, but dies of the same signal at exit"
    if entry.reason:
        last_line = (entry.detail or "").strip().rpartition("\n")[2]
        return f"{verdict} ({one_line(last_line, 160)})"
    return verdict

"""Go on from a boundary between releases, or from two refs, to the commit."""

from collections.abc import Sequence
from dataclasses import replace

from harness.base.errors import InputError
from harness.base.model.cell import Cell
from harness.base.model.commits import CommitSearch, Turn
from harness.base.model.lock import differences
from harness.base.model.record import Entry, Head
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import count, one_line
from harness.judge.claims import Boundary, Doubt, claims_of_the_runs, dependencies_differ
from harness.recipes import plan
from harness.sources.git import Repository

from .commits import CommitCells, for_commits
from .head import open_repository
from .reference_cells import host_cells
from .runner import Runner
from .search import tags
from .search.cell_predicate import CommitPredicate, telling_runs
from .search.commits import Bisection
from .search.history import MOST_COMMITS, History

NO_BOUNDARY = "No release of the subject's own brought or cured the bug, so no commit was looked for."


def _fared(name: str, entry: Entry) -> str:
    detail = f" ({one_line((entry.detail or '').strip().rpartition(chr(10))[2], 160)})" if entry.reason else ""
    detail = ", but dies of the same signal at exit" if entry.crashed_at_exit else detail
    return f"{name} is {entry.verdict}{detail}"


class CommitSearcher:
    def __init__(self, runner: Runner, repository: Repository) -> None:
        self._runner, self._repository, self._apart = runner, repository, for_commits(runner)
        self._apart.accepted = runner.accepted

    def _blank(self, turn: Turn, cell: Cell, old: str, new: str) -> CommitSearch:
        part = plan.fingerprint(self._runner.recipe, cell)
        return CommitSearch(turn=turn, series=cell.but(), old=old, new=new, recipe_part=part)

    def between_releases(self, boundary: Boundary) -> CommitSearch:
        old, new = sorted((boundary.good, boundary.bad), key=lambda entry: entry.order)
        search = self._blank("introduced" if new is boundary.bad else "fixed", boundary.bad, old.version, new.version)
        search = replace(search, fingerprints=(boundary.good.fingerprint, boundary.bad.fingerprint))
        found = [tags.tag_of(end.subject, end.version, self._repository.tags()) for end in (old, new)]
        if not (found[0] and found[1]):
            return replace(search, hindrance="no-tag", detail=(new if found[0] else old).version)
        ends = [self._repository.find("refs/tags/" + tag) or "" for tag, _ in (found[0], found[1])]
        # If the older sources cannot live with the newer release's packages, the other way round may do.
        hosts = [new, *([old] if dependencies_differ(old, new) else [])]
        return self._search(search, ends, hosts, boundary.bad, found[1][1])

    def to_head(self, head: Head, entry: Entry) -> CommitSearch | None:
        """Search the commits from the newest release of that entry's series, or a reported commit, if the head fares
        otherwise.
        """
        record = self._runner.record
        finding, reported = claims_of_the_runs(record).of(entry), record.reported_commit
        ran = [one for one in finding.entries if one.verdict in (*AFFECTED, Verdict.NOT_REPRODUCED)] if finding else []
        turn: Turn = "introduced" if entry.verdict in AFFECTED else "fixed"
        if turn == "fixed" and reported and reported.is_affected:
            return self.between_refs(entry.but(candidate=None), head.commit, reported.commit)
        if not ran or not entry.was_run or entry.reason or (ran[-1].verdict in AFFECTED) == (turn == "introduced"):
            return None
        search = self._blank(turn, ran[-1], ran[-1].version, head.commit[:12])
        if not (tag := tags.tag_of(entry.subject, ran[-1].version, self._repository.tags())):
            return replace(search, hindrance="no-tag", detail=ran[-1].version)
        ends = [self._repository.find("refs/tags/" + tag[0]) or "", self._repository.fetch_one(head.commit)]
        return self._search(search, ends, [ran[-1], ran[-1]], ran[-1] if turn == "fixed" else entry, tag[1])

    def between_refs(self, cell: Cell, good: str, bad: str) -> CommitSearch:
        clean, affected = (self._repository.find(ref) or self._repository.fetch_one(ref) for ref in (good, bad))
        if clean == affected:
            raise InputError(f"--good {good} and --bad {bad} are the same commit")
        known = self._runner.entry(cell)
        known = known if known and known.verdict in AFFECTED else None
        branch_points = self._repository.merge_bases(clean, affected)
        if affected not in branch_points:
            search = self._search(self._blank("introduced", cell, good, bad), [clean, affected], [cell, cell], known)
            # If the bug was there where the two parted, the clean one has a fix.
            if search.hindrance != "other-branch" or search.suspects[0].hash not in branch_points:
                return search
        return self._search(self._blank("fixed", cell, bad, good), [affected, clean], [cell, cell], known)

    def _search(
        self, search: CommitSearch, ends: Sequence[str], hosts: Sequence[Cell], bad: Entry | None, tag_prefix: str = ""
    ) -> CommitSearch:
        (old, new), repository = ends, self._repository
        parents = repository.parents_between(old, new)
        if len(parents) > MOST_COMMITS:
            raise InputError(
                f"{len(parents)} commits lie between {search.old} and {search.new}; the limit is {MOST_COMMITS}"
            )
        self._runner.progress.notice(f"Searching {count(len(parents), 'commit')} from {search.old} to {search.new}.")
        for host, anchor in zip(hosts, (new, old), strict=False):
            cells = CommitCells(self._apart, repository, host, anchor, new, tag_prefix)
            predicate = CommitPredicate(cells, self._runner.runs)
            bisection = Bisection(predicate, search.turn)
            if agree := bisection.ends_agree(old, new, telling_runs(bad) if bad else 1):
                break
        entries, search = predicate.entries, replace(search, commit_count=len(parents))
        if not agree or not parents:
            detail = f"{_fared(search.old, entries[old])}, and {_fared(search.new, entries[new])}"
            return replace(search, hindrance="ends-disagree", detail=detail)
        cells.expect_modules_of(old, new)
        found = bisection.search(History(parents), [one for one in repository.merge_bases(old, new) if one != old])
        search = replace(search, tried=len(entries), hindrance=found.hindrance)
        if found.commit:
            locks = (cells.lock(entries[commit]) for commit in (parents[found.commit][0], found.commit))
            changed = differences(next(locks), next(locks), ignoring=search.series.subject)
            return replace(search, commit=self._repository.linked(found.commit), changed=changed)
        skipped = [
            commit
            for commit in found.suspects
            if commit in entries and (entries[commit].reason or entries[commit].crashed_at_exit)
        ]
        return replace(
            search,
            suspects=tuple(map(self._repository.linked, dict.fromkeys([*found.suspects[:1], *found.suspects[-1:]]))),
            suspect_count=len(found.suspects),
            detail=_fared(skipped[0][:10], entries[skipped[0]]) if skipped else "",
        )

    def keep(self, search: CommitSearch) -> CommitSearch:
        """Store a search, in place of an earlier one for the same series and turn."""
        record_store, key = self._runner.record_store, (search.series.series, search.turn)
        record_store.revise(
            commits=(*(one for one in record_store.record.commits if (one.series.series, one.turn) != key), search)
        )
        return search


def from_boundaries(runner: Runner, repository: Repository | str) -> list[CommitSearch]:
    """Search the commits at each boundary that is not a dependency's doing, and between the releases and the head if
    those differ.
    """
    claimed, head = claims_of_the_runs(runner.record), runner.record.main
    boundaries = [
        boundary
        for finding in claimed.affected
        for boundary in (finding.newest.start, finding.newest.fix)
        if boundary and boundary.doubt is not Doubt.DEPENDENCY and runner.can_run(boundary.bad)
    ]
    heads = head.cells if head and claimed.on_main in ("only on main", "back on main", "fixed on main") else ()
    if not boundaries and not heads:
        return []
    searcher = CommitSearcher(
        runner, open_repository(runner, repository) if isinstance(repository, str) else repository
    )
    searches = [searcher.keep(searcher.between_releases(boundary)) for boundary in boundaries]
    return searches + [searcher.keep(one) for entry in heads if head and (one := searcher.to_head(head, entry))]


def from_refs(runner: Runner, address: str, good: str, bad: str) -> list[CommitSearch]:
    if not (hosts := host_cells(runner)):
        raise InputError(f"{runner.recipe.path}: none of its series can run here")
    searcher = CommitSearcher(runner, open_repository(runner, address))
    return [searcher.keep(searcher.between_refs(cell, good, bad)) for cell in hosts]

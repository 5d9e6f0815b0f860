"""Bring a stored record up to date with its recipe, before anything is run. Nothing here reads or writes a file."""

from collections.abc import Collection, Hashable
from dataclasses import replace

from harness.base.model.cell import Cell
from harness.base.model.commits import CommitSearch
from harness.base.model.record import RULES, About, Entry, Head, Record
from harness.base.model.values import timestamp
from harness.recipes.plan import Plan, can_still_run, fingerprint


def reconciled(record: Record, plan: Plan, about: About, other_inputs: Collection[Hashable] = ()) -> Record:
    """Return the record as it is for today's recipe and releases.

    Cells that might get another verdict today become stale, and those that the recipe cannot run go to the history.
    `other_inputs` are the keys of the cells that were run with other inputs than those pinned now.
    """
    recipe = plan.recipe
    staleness = _StalenessCheck(plan, other_inputs)
    kept = [entry for entry in record.cells if can_still_run(recipe, entry)]
    retired = [
        replace(entry, stale=True) for entry in record.cells if entry.verdict and not can_still_run(recipe, entry)
    ]
    seen_releases = record.seen_releases
    if record.subject != recipe.subject or not seen_releases:
        seen_releases = tuple(plan.final_releases)
    proposal = record.proposal
    if record.about.files != about.files:
        proposal = None
    return replace(
        record,
        subject=recipe.subject,
        about=about,
        written_by=recipe.spec.written_by,
        changes=(),
        proposal=proposal,
        main=staleness.if_current(record.main),
        reported_commit=staleness.if_current(record.reported_commit),
        cells=tuple(_updated_entry(entry, plan, stale=staleness.is_stale(entry)) for entry in kept),
        history=(*record.history, *retired),
        blames=tuple(blame for blame in record.blames if blame.rules == RULES),
        commits=tuple(search for search in record.commits if staleness.still_applies(search)),
        releases=tuple(plan.final_releases),
        published=_publication_times(plan),
        yanked=tuple(release.version for release in plan.releases.values() if release.yanked),
        seen_releases=seen_releases,
    )


class _StalenessCheck:
    """Tells which stored results might be different with today's recipe, inputs and rules."""

    def __init__(self, plan: Plan, other_inputs: Collection[Hashable]) -> None:
        self._recipe = plan.recipe
        self._other_inputs = other_inputs
        self._fingerprints: dict[Hashable, str] = {}

    def _fingerprint(self, cell: Cell) -> str:
        """Return the recipe's part of the fingerprint. It is the same for every release of a series."""
        key = (cell.series, cell.workaround)
        if key not in self._fingerprints:
            self._fingerprints[key] = fingerprint(self._recipe, cell)
        return self._fingerprints[key]

    def is_stale(self, entry: Entry) -> bool:
        has_old_rules = entry.evidence is not None and entry.evidence.rules < RULES
        has_changed = entry.recipe_part != self._fingerprint(entry) or entry.key in self._other_inputs
        return entry.stale or has_old_rules or has_changed

    def if_current(self, head: Head | None) -> Head | None:
        """Return the result of a commit, unless one of its cells is stale or no longer in the recipe."""
        if not head or not all(can_still_run(self._recipe, entry) for entry in head.cells):
            return None
        if any(self.is_stale(entry) for entry in head.cells):
            return None
        return head

    def still_applies(self, search: CommitSearch) -> bool:
        return can_still_run(self._recipe, search.series) and search.recipe_part == self._fingerprint(search.series)


def _updated_entry(entry: Entry, plan: Plan, *, stale: bool) -> Entry:
    release = plan.releases.get(entry.order)
    yanked = release.yanked if release else entry.yanked
    return replace(entry, stale=stale, planned=plan.includes(entry), yanked=yanked)


def _publication_times(plan: Plan) -> dict[str, str]:
    times = {}
    for version, release in plan.releases.items():
        if not version.is_prerelease and release.published:
            times[release.version] = timestamp(release.published)
    return times

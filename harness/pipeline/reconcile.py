"""Bring a stored record up to date with its recipe, before anything is run. Pure."""

from collections.abc import Collection, Hashable
from dataclasses import replace

from harness.base.model.cell import Cell
from harness.base.model.record import RULES, About, Entry, Head, Record
from harness.base.model.values import timestamp
from harness.recipes.plan import Plan, belongs, fingerprint


def reconciled(record: Record, plan: Plan, about: About, other_inputs: Collection[Hashable] = ()) -> Record:
    """Bring a record up to date with its recipe.

    Cells that may turn out otherwise today become stale, and those that the recipe cannot run go to the history.
    `other_inputs` are the keys of the cells that were served other inputs than those pinned now.
    """
    recipe, fingerprints = plan.recipe, dict[Hashable, str]()

    def current_fingerprint(cell: Cell) -> str:
        if (kind := (cell.series, cell.workaround)) not in fingerprints:
            fingerprints[kind] = fingerprint(recipe, cell)
        return fingerprints[kind]

    def reviewed(entry: Entry) -> Entry:
        has_old_rules = bool(entry.evidence and entry.evidence.rules < RULES)
        has_changed = entry.recipe_part != current_fingerprint(entry) or entry.key in other_inputs
        yanked = plan.releases[entry.order].yanked if entry.order in plan.releases else entry.yanked
        stale = entry.stale or has_old_rules or has_changed
        return replace(entry, stale=stale, planned=plan.includes(entry), yanked=yanked)

    def standing(head: Head | None) -> Head | None:
        cells = map(reviewed, head.cells) if head and all(belongs(recipe, one) for one in head.cells) else None
        return head if cells and not any(entry.stale for entry in cells) else None

    retired = (replace(entry, stale=True) for entry in record.cells if entry.verdict and not belongs(recipe, entry))
    searches = (one for one in record.commits if belongs(recipe, one.series))
    finals = [release for version, release in plan.releases.items() if not version.is_prerelease]
    seen = record.seen_releases if record.subject == recipe.subject else ()
    return replace(
        record,
        subject=recipe.subject,
        about=about,
        written_by=recipe.spec.written_by,
        changes=(),
        proposal=record.proposal if record.about.files == about.files else None,
        main=standing(record.main),
        reported_commit=standing(record.reported_commit),
        cells=tuple(reviewed(entry) for entry in record.cells if belongs(recipe, entry)),
        history=(*record.history, *retired),
        blames=tuple(blame for blame in record.blames if blame.rules == RULES),
        commits=tuple(one for one in searches if one.recipe_part == current_fingerprint(one.series)),
        releases=tuple(plan.final_releases),
        published={release.version: timestamp(release.published) for release in finals if release.published},
        yanked=tuple(release.version for release in plan.releases.values() if release.yanked),
        seen_releases=seen or tuple(plan.final_releases),
    )

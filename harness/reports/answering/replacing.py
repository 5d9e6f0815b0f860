"""Decide whether a new answer replaces what an earlier `try` has saved for the same issue or file."""

from pathlib import Path

from harness.base.model.record import Reported
from harness.recipes import Recipe, seal
from harness.reports.parsing.draft import Draft
from harness.reports.parsing.report_digest import summarise_report
from harness.reports.reproduction.context import ReportContext

from . import drafts


def report_digest_of(context: ReportContext) -> Reported | None:
    """Return what a record keeps of the report, by which a later change to it is noticed. A script has none."""
    if context.script:
        return None
    return summarise_report(context.parsed, context.subject, context.releases)


def should_seal(context: ReportContext) -> bool:
    """Say whether a later answer may replace this draft. One that the user's flags have shaped is the user's."""
    if context.script:
        return False
    return bool(context.flags.probe) or not context.flags.affects_recipe


def discard_earlier_answer(results: Path, context: ReportContext, draft: Draft | None) -> None:
    """Discard what an earlier `try` of the same issue or file has saved, where this answer takes its place.

    `draft` is the recipe that is about to be saved, if there is one.
    """
    name = context.name
    current = report_digest_of(context)
    if not current or context.flags.save:
        return
    record = drafts.saved_record(results, name)
    recipe = drafts.saved_recipe(name)
    is_recipe_unreadable = not recipe and drafts.recipe_path(name).exists()
    if is_recipe_unreadable:
        return
    earlier = record.reported if record else None
    has_same_origin = current.origin and earlier and earlier.origin == current.origin
    if not has_same_origin and not _is_recipe_of_issue(recipe, context):
        return
    if not recipe:
        # Without a recipe in ./recipes, only the record of a change is surely the one that `try` wrote.
        if record and not record.cells:
            drafts.discard(results, name)
        return

    has_report_changed = bool(earlier and (earlier.code, earlier.results) != (current.code, current.results))
    file_has_another_report = has_report_changed and not context.parsed.report.repository
    # A supplied probe is replaced only by another, or along with the report that it was written for.
    may_be_replaced = seal.may_be_redrafted(recipe) or context.flags.probe or file_has_another_report
    is_unchanged = draft and draft.files(name, is_sealed=should_seal(context))[f"{name}.yaml"] == recipe.text
    if may_be_replaced and drafts.is_replaceable(recipe) and not is_unchanged:
        # A guess for an issue needs no copy, since it can be made again from the issue.
        drafts.discard(results, name, keeps_a_copy=recipe.spec.supplied or file_has_another_report)


def _is_recipe_of_issue(recipe: Recipe | None, context: ReportContext) -> bool:
    report = context.parsed.report
    return bool(recipe and report.repository and recipe.spec.source == report.address)

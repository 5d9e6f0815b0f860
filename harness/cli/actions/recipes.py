"""The commands that start from a recipe, or from the records of recipes."""

import shlex
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from harness.base.errors import COULD_NOT_TELL, INTERRUPTED, VERDICT_CHANGED, InputError
from harness.base.model.record import Entry, Record
from harness.base.model.verdict import Verdict
from harness.base.text import count
from harness.cli import messages, output
from harness.cli.display import LogProgress
from harness.judge.claims import by_series
from harness.results.pages import remarks

from .options import options_from, options_with_progress


def _check_expectation(entries: Sequence[Entry], expected: str | None) -> int:
    """Return the exit status for --expect, and say on stderr why if it is not 0."""
    if not expected:
        return 0
    if expected != Verdict.UNTESTABLE:
        entries = [entry for entry in entries if entry.verdict != Verdict.UNTESTABLE]
    if not entries:
        output.print_to_stderr(f"Expected {expected}, but no cell could be run.")
        return VERDICT_CHANGED
    for entry in entries:
        if entry.verdict != expected:
            verdict = entry.verdict or "unfinished"
            output.print_to_stderr(f"Expected {expected}, but {entry.describe()} is {verdict}.")
            return VERDICT_CHANGED
    return 0


def _dry_run(arguments: Namespace) -> int:
    from harness.commands.matrix import dry_run

    with options_with_progress(arguments) as options:
        plan = dry_run(arguments.recipe, options)
    if arguments.format == "json":
        cells = [asdict(cell) | {"untestable": reason} for cell, reason in plan.cells]
        output.write_json({"cells": cells, "containers": plan.containers, "download": plan.download_bytes})
    else:
        output.print_lines(*messages.dry_run(plan))
    return 0


def matrix(arguments: Namespace) -> int:
    from harness.commands.matrix import matrix

    if arguments.dry_run:
        return _dry_run(arguments)
    with options_with_progress(arguments) as options:
        result = matrix(
            arguments.recipe, options, resume=arguments.resume, candidates=arguments.candidate, main=arguments.main
        )
    output.print_record(result.record, arguments)
    if result.troubles:
        status = output.print_errors(result.troubles)
        if any(entry.was_run for entry in result.entries):
            output.print_to_stderr("With --resume, the next call runs only the cells that have no verdict yet.")
        return status
    if arguments.candidate:
        checked = [entry for entry in result.entries if entry.candidate]
    else:
        checked = [entry for entry in result.entries if entry.is_plain]
    return _check_expectation(checked, arguments.expect)


def _newest_of_each_series(records: Iterable[Record]) -> list[Entry]:
    newest = []
    for record in records:
        entries = [entry for entry in remarks.current_cells(record) if entry.was_run and entry.planned]
        for series in by_series(entries).values():
            newest.append(series[-1])
    return newest


def recheck(arguments: Namespace) -> int:
    from harness.commands.recheck import recheck

    with options_with_progress(arguments) as options:
        results = recheck(arguments.recipes, options, candidates=arguments.candidate, main=arguments.main)
    records = [result.record for result in results if result.record]
    if arguments.format == "table":
        for result in results:
            if result.record and (result.ran or result.candidates):
                output.print_record(result.record, arguments)
                output.print_lines("")
    else:
        output.print_records(records, arguments, as_list=len(arguments.recipes) != 1)
    for result in results:
        output.print_remarks(messages.recheck(result), arguments)

    if arguments.candidate:
        checked = [entry for result in results for entry in result.candidates]
    else:
        checked = _newest_of_each_series(records)
    status = _check_expectation(checked, arguments.expect)
    if any(result.news for result in results):
        status = VERDICT_CHANGED
    error_status = output.print_errors(result.error for result in results if result.error)
    return max(error_status, status)


def bisect(arguments: Namespace) -> int:
    from harness.commands.bisect import bisect

    refs = None
    if arguments.good or arguments.bad:
        if not (arguments.good and arguments.bad and arguments.commits):
            raise InputError("--good and --bad go together, and with --commits")
        refs = (arguments.good, arguments.bad)
    with options_with_progress(arguments) as options:
        result = bisect(
            arguments.recipe,
            options,
            start=arguments.start,
            dates=arguments.dates,
            commits=arguments.commits,
            refs=refs,
            forward=arguments.forward,
        )
    output.print_record(result.record, arguments)
    output.print_remarks(messages.bisect(result, verbose=arguments.verbose), arguments)
    return 0


def check(arguments: Namespace) -> int:
    from harness.commands.check import check

    with options_with_progress(arguments) as options:
        result = check(arguments.recipe, arguments.source, options, variant=arguments.variant)
    if arguments.format == "json":
        output.write_value(result)
    output.print_remarks(messages.check(result, verbose=arguments.verbose), arguments)
    return {False: 0, True: VERDICT_CHANGED, None: COULD_NOT_TELL}[result.has_bug]


def shrink(arguments: Namespace) -> int:
    from harness.commands.shrink import shrink

    with options_with_progress(arguments) as options:
        result = shrink(arguments.recipe, options, save=arguments.save, test=arguments.test, budget=arguments.budget)
    script = result.test or result.probe
    output.print_lines(script.rstrip("\n"))
    output.print_to_stderr(*result.notes)
    return INTERRUPTED if result.is_interrupted else 0


def publish(arguments: Namespace) -> int:
    from harness.commands.publish import publish
    from harness.recipes.load import SITE_FOLDER

    records = publish(arguments.results, progress=LogProgress())
    if arguments.format == "table":
        output.print_lines(messages.overview(records), "")
    else:
        output.print_records(records, arguments, as_list=True)
    folder = Path(arguments.results)
    notes = count(len(records), "evidence note")
    site = folder / SITE_FOLDER / "index.html"
    output.print_to_stderr(f"Wrote an overview and {notes} into {folder}. The site starts at {site}.")
    return 0


def export(arguments: Namespace) -> int:
    from harness.commands.export import export
    from harness.pipeline.cell_selection import CellSelector

    selector = CellSelector(arguments.version, arguments.where, arguments.workaround)
    with options_with_progress(arguments) as options:
        folder, bundle = export(arguments.recipe, selector, options, to=arguments.to, wheels=not arguments.no_wheels)
    output.print_to_stderr(f"Wrote {folder}: {bundle.cell.describe()}. Its run.sh holds these commands.")
    output.print_lines(f"cd {shlex.quote(str(folder))}", bundle.commands.rstrip())
    return 0


def shell(arguments: Namespace) -> int:
    from harness.commands.shell import shell
    from harness.pipeline.cell_selection import CellSelector

    selector = CellSelector(arguments.version, arguments.where, arguments.workaround)
    options = options_from(arguments, LogProgress())
    return shell(arguments.recipe, selector, options, arguments.command)

"""One function for each command: call the library, print, and return the exit status. Each imports only its own."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path

from tabulate import tabulate

from harness.base.errors import COULD_NOT_TELL, INTERRUPTED, NEWS, InputError, MachineError
from harness.base.model.record import Entry
from harness.base.model.state import State
from harness.base.model.values import to_json
from harness.base.model.verdict import Verdict
from harness.base.progress import Progress
from harness.base.text import count, size
from harness.judge.claims import by_series
from harness.pipeline.session import Options
from harness.results.pages import remarks
from harness.results.pages.grid import label
from harness.results.pages.summary import without_claim

from . import messages, output
from .display import Lines, is_terminal, showing_progress

_SYMPTOM_FLAGS = (
    "raises",
    "warns",
    "message",
    "output",
    "prints",
    "instead_of",
    "slower",
    "more_memory",
    "differs",
    "than",
)


def _given_options(arguments: Namespace, progress: Progress) -> Options:
    names = (field.name for field in fields(Options))
    return Options(
        **{name: given for name in names if (given := getattr(arguments, name, None)) is not None}, progress=progress
    )


@contextmanager
def _options(arguments: Namespace, result_of: Callable[[Entry], str] = label) -> Iterator[Options]:
    with showing_progress(result_of) as progress:
        yield _given_options(arguments, progress)


def _expectation(entries: Sequence[Entry], wanted: str | None) -> int:
    counted = [entry for entry in entries if entry.verdict != Verdict.UNTESTABLE or wanted == Verdict.UNTESTABLE]
    others = [entry for entry in counted if entry.verdict != wanted]
    if not wanted or (counted and not others):
        return 0
    found = f"{others[0].describe()} is {others[0].verdict or 'unfinished'}" if others else "no cell could be run"
    output.say(f"Expected {wanted}, but {found}.", aside=True)
    return NEWS


def matrix(arguments: Namespace) -> int:
    from harness.commands import matrix

    if arguments.dry_run:
        with _options(arguments) as options:
            plan = matrix.dry_run(arguments.recipe, options)
        if arguments.format == "json":
            cells = [asdict(cell) | {"untestable": why} for cell, why in plan.cells]
            output.write_json({"cells": cells, "containers": plan.containers, "download": plan.download})
        else:
            output.say(*messages.dry_run(plan))
        return 0
    with _options(arguments) as options:
        result = matrix.matrix(
            arguments.recipe, options, resume=arguments.resume, candidates=arguments.candidate, main=arguments.main
        )
    output.show([result.record], arguments)
    judged = [entry for entry in result.entries if (entry.candidate if arguments.candidate else entry.is_plain)]
    return output.complain(result.troubles) or _expectation(judged, arguments.expect)


def recheck(arguments: Namespace) -> int:
    from harness.commands.recheck import recheck

    with _options(arguments) as options:
        results = recheck(arguments.recipes, options, candidates=arguments.candidate, main=arguments.main)
    records, aside = [result.record for result in results if result.record], arguments.format != "table"
    if aside:
        output.show(records, arguments, several=len(arguments.recipes) != 1)
    for result in results:
        if result.record and (result.ran or result.candidates) and not aside:
            output.show([result.record], arguments)
            output.say("")
    output.say(*(line for result in results for line in messages.recheck(result)), aside=aside)
    columns = (
        by_series(entry for entry in remarks.current(record) if entry.was_run and entry.planned) for record in records
    )
    newest = [column[-1] for series in columns for column in series.values()]
    judged = [entry for result in results for entry in result.candidates] if arguments.candidate else newest
    news = _expectation(judged, arguments.expect) or (NEWS if any(result.news for result in results) else 0)
    return max(output.complain(result.error for result in results if result.error), news)


def bisect(arguments: Namespace) -> int:
    from harness.commands.bisect import bisect

    refs = (arguments.good, arguments.bad) if arguments.good or arguments.bad else None
    if refs and not (all(refs) and arguments.commits):
        raise InputError("--good and --bad go together, and with --commits")
    with _options(arguments) as options:
        result = bisect(
            arguments.recipe,
            options,
            start=arguments.start,
            dates=arguments.dates,
            commits=arguments.commits,
            refs=refs,
            forward=arguments.forward,
        )
    output.show([result.record], arguments)
    output.say(*messages.bisect(result, verbose=arguments.verbose), aside=arguments.format != "table")
    return 0


def check(arguments: Namespace) -> int:
    from harness.commands.check import check

    with _options(arguments) as options:
        result = check(arguments.recipe, arguments.source, options)
    if arguments.format == "json":
        output.write(to_json(result, 1).decode() + "\n")
    output.say(*messages.check(result, verbose=arguments.verbose), aside=arguments.format != "table")
    return {False: 0, True: NEWS, None: COULD_NOT_TELL}[result.has_bug]


def try_it(arguments: Namespace) -> int:
    from harness.commands.try_it import try_it
    from harness.reports.parsing.declined import Declined
    from harness.reports.parsing.flags import Flags
    from harness.reports.parsing.supplied_probe import SuppliedProbe
    from harness.reports.reproduction.explain import explanation

    flags = Flags(
        packages=arguments.packages,
        pins=arguments.pin,
        freeze=arguments.freeze,
        pick=arguments.pick,
        python=arguments.python,
        launcher=arguments.launcher,
        env=arguments.env,
        args=arguments.arg,
        files=arguments.file,
        as_of=arguments.as_of,
        timeout=arguments.timeout,
        symptom={key: given for key in _SYMPTOM_FLAGS if (given := getattr(arguments, key))},
        save=arguments.save,
        main=arguments.main,
        commits=arguments.commits,
        model=arguments.model,
        budget=arguments.budget,
        shrink=arguments.shrink,
        probe=SuppliedProbe.read(arguments.probe) if arguments.probe else None,
        forward=arguments.forward,
    )
    aside = arguments.format != "table"
    is_brief = arguments.format == "summary"
    try:
        with _options(arguments) as options:
            result = try_it(arguments.report, flags, options)
    except Declined as refusal:
        if is_brief:
            command = f"{replace(flags, probe=None).command(arguments.report)} --probe FILE"
            output.write_json(without_claim(State.DECLINED, str(refusal), lacks=refusal.missing, next=command))
        raise
    if is_brief:
        output.write_json(messages.summary_of(result))
    else:
        if aside or result.note:
            output.show([result.record], arguments)
        output.say(*messages.tried(result), aside=aside)
    if arguments.explain:
        output.say("", *explanation(result.record.subject, result.table, result.reason), aside=aside)
    return 0


def triage(arguments: Namespace) -> int:
    from harness.commands.triage import triage

    with _options(arguments) as options:
        tracker = triage(
            arguments.address,
            options,
            labels=arguments.label,
            limit=arguments.limit,
            main=arguments.main,
            comment=arguments.comment,
            model=arguments.model,
            budget=arguments.budget,
            deadline=arguments.deadline,
            forward=arguments.forward,
            only_fixes=arguments.only_fixes,
            ask=arguments.ask,
        )
    if arguments.format == "json":
        names = ("number", "state", "introduced_in", "fixed_in", "changed_in", "same_as", "title", "said", "lacks")
        urls = {row.number: {"url": f"{tracker.address}/issues/{row.number}"} for row in tracker.rows}
        output.write_json([{name: getattr(row, name) for name in names} | urls[row.number] for row in tracker.rows])
    output.say(*messages.triage(tracker, verbose=arguments.verbose), aside=arguments.format != "table")
    return MachineError.status if any(row.state is State.TROUBLE for row in tracker.rows) else 0


def culprit(arguments: Namespace) -> int:
    from harness.commands.culprit import culprit
    from harness.recipes.document import Document, Fault
    from harness.reports.parsing.flags import environment_of
    from harness.results.pages import upgrade as words

    try:
        services = [Document(f"it: {one}".encode()).content["it"] for one in arguments.service]
    except Fault as fault:
        raise InputError(f"--service: {fault}") from None
    env = {name: text if isinstance(text, str) else text[-1] for name, text in environment_of(arguments.env).items()}
    keys = {"env": env, "services": services, "system": arguments.system, "timeout": arguments.timeout}
    with _options(arguments) as options:
        upgrade = culprit(
            arguments.command,
            options,
            good=arguments.good,
            bad=arguments.bad,
            python=arguments.python,
            groups=arguments.group,
            without_groups=arguments.no_group,
            requirements=arguments.packages,
            requirements_files=arguments.requirements_files,
            keys=keys | {"limits": {"memory": arguments.memory, "cpus": arguments.cpus}},
            budget=arguments.budget,
            commits=arguments.commits,
            report=arguments.report,
            report_folder=arguments.reports,
        )
    if arguments.format != "table":
        output.write(
            words.in_markdown(upgrade) if arguments.format == "markdown" else to_json(upgrade, 1).decode() + "\n"
        )
    output.say(*["", *words.in_lines(upgrade)][not is_terminal(sys.stdout) :], aside=arguments.format != "table")
    if upgrade.causes:
        return NEWS
    return 0 if upgrade.nothing_broke else COULD_NOT_TELL


def accept(arguments: Namespace) -> int:
    from harness.commands.rule import accept

    with _options(arguments) as options:
        settled = accept(arguments.what, options, close=arguments.close)
    output.say(*messages.settled(settled))
    return 0


def dismiss(arguments: Namespace) -> int:
    from harness.commands.rule import dismiss

    output.say(*messages.settled(dismiss(arguments.what, _given_options(arguments, Lines()))))
    return 0


def review(arguments: Namespace) -> int:
    from harness.commands.review import settle_all, waiting
    from harness.results.pages.table import terminal
    from harness.tracker.review_item import ReviewItem, RulingResult

    from .review_screen import ReviewScreen

    def evidence_of(item: ReviewItem) -> str:
        assert item.record
        files = (f"{name}:\n{text}" for name, text in item.record.about.files.items() if text)
        return "\n".join([terminal(item.record, 60, verbose=True), *files])

    items = waiting(_given_options(arguments, Lines()))
    if not items or not (sys.stdin.isatty() and is_terminal(sys.stdout)):
        output.say(*messages.waiting(items))
        return 0
    ReviewScreen(items, evidence_of).run()
    with _options(arguments) as options:
        results = settle_all(items, options)
    output.say(*(line for one in results if isinstance(one, RulingResult) for line in messages.settled(one)))
    return output.complain(one for one in results if not isinstance(one, RulingResult))


def skill(arguments: Namespace) -> int:
    output.write(Path(__file__).with_name("repro-probes").joinpath("SKILL.md").read_text("utf-8"))
    return 0


def shrink(arguments: Namespace) -> int:
    from harness.commands.shrink import shrink

    with _options(arguments) as options:
        result = shrink(arguments.recipe, options, save=arguments.save, test=arguments.test, budget=arguments.budget)
    output.say((result.test or result.probe).rstrip("\n"))
    output.say(*result.notes, aside=True)
    return INTERRUPTED if result.is_interrupted else 0


def publish(arguments: Namespace) -> int:
    from harness.commands.publish import publish
    from harness.recipes.load import SITE_FOLDER

    records, folder = publish(arguments.results, progress=Lines()), Path(arguments.results)
    if arguments.format == "table":
        output.say(messages.overview(records), "")
    else:
        output.show(records, arguments, several=True)
    notes, site = count(len(records), "evidence note"), folder / SITE_FOLDER / "index.html"
    output.say(f"Wrote an overview and {notes} into {folder}, and {site}.", aside=True)
    return 0


def export(arguments: Namespace) -> int:
    from harness.commands.export import export
    from harness.pipeline.cell_selection import CellSelector

    pick = CellSelector(arguments.version, arguments.where, arguments.workaround)
    with _options(arguments) as options:
        folder, bundle = export(arguments.recipe, pick, options, to=arguments.to, wheels=not arguments.no_wheels)
    output.say(f"Wrote {folder}: {bundle.cell.describe()}. Its run.sh holds these commands.", aside=True)
    output.say(f"cd {shlex.quote(str(folder))}", bundle.commands.rstrip())
    return 0


def shell(arguments: Namespace) -> int:
    from harness.commands.shell import shell
    from harness.pipeline.cell_selection import CellSelector

    options = _given_options(arguments, Lines())
    return shell(
        arguments.recipe,
        CellSelector(arguments.version, arguments.where, arguments.workaround),
        options,
        arguments.command,
    )


def doctor(arguments: Namespace) -> int:
    from harness.commands.doctor import doctor

    checks = doctor(arguments.engine)
    output.say(*(f"{check.state:<5} {check.name:<14} {check.detail}" for check in checks))
    return MachineError.status if any(check.state == "FAIL" for check in checks) else 0


def prune(arguments: Namespace) -> int:
    from harness.commands.prune import prune

    with showing_progress(str) as progress:
        stored = prune(dry_run=arguments.dry_run, everything=arguments.all, progress=progress)
    if stored:
        output.say(tabulate([(name, size(used)) for name, used in stored.items()], ("what", "size")))
    total = size(sum(stored.values()))
    output.say(
        f"`repro prune` would free {total}." if arguments.dry_run else f"Freed {total}. Results are not touched."
    )
    return 0


def schema(arguments: Namespace) -> int:
    from harness.recipes.schema import json_schema

    output.write(json_schema())
    return 0


def completion(arguments: Namespace) -> int:
    import shtab

    from .parser import build

    output.write(shtab.complete(build(), arguments.shell) + "\n")
    return 0

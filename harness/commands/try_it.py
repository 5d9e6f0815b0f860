"""From a report, as it was filed, to the answer: have the gate rule on it, and save and search what it confirms."""

import itertools
from dataclasses import replace
from pathlib import Path

from harness.base.errors import InputError, RecipeError
from harness.base.model.report import Report
from harness.pipeline.session import Options, Session, budgeted
from harness.reports.answering import drafts
from harness.reports.answering.answer import answer_report
from harness.reports.answering.saving import (
    TryResult,
)
from harness.reports.parsing.draft import safe_name
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import is_script, read_report
from harness.reports.parsing.report_digest import reported
from harness.reports.parsing.script import read_script
from harness.reports.reproduction.llm_probe import Chat


def _with_a_name_of_its_own(session: Session, report: Report) -> Report:
    """Number a report whose name is taken by the answer to another file, as with a/issue.md and b/issue.md."""
    today = reported(parse(report))
    for number in itertools.count(1):
        name = safe_name(f"{report.name}_{number}" if number > 1 else report.name)
        record = drafts.saved_record(session.results, name)
        earlier = record.reported if record else None
        if not earlier or not earlier.origin or earlier.origin == today.origin:
            break
        # The file was moved, or is in another checkout.
        if (earlier.code, earlier.results) == (today.code, today.results):
            break
    return replace(report, name=name)


def try_it(given: str, flags: Flags, options: Options) -> TryResult:
    """Answer a report, as `repro try` does. `given` is a file, "-" for stdin, or an issue's URL."""
    try:
        with Session(options) as session, budgeted(session, flags.budget):
            if flags.probe and flags.model:
                raise InputError("--probe and --model each give the program; use one")
            if not flags.probe and is_script(given):
                script = read_script(Path(given))
                tried = answer_report(session, script.report, flags.with_header(script), script=script)
                return replace(tried, notes=(*tried.notes, *script.notes))
            chat = Chat(flags.model, session.sources) if flags.model else None
            if chat:
                chat.announce()
            report = read_report(given, session.sources)
            if not report.repository:
                report = _with_a_name_of_its_own(session, report)
            return answer_report(session, report, flags, chat)
    except RecipeError as error:
        # The recipe was made from flags, and its line numbers would mean nothing.
        raise InputError(f"{given}: {error.cause}") from None

"""Answer a bug report as it was filed: reproduce it, save a recipe for it, and search the releases."""

import itertools
from dataclasses import replace
from pathlib import Path

from harness.base.errors import InputError, RecipeError
from harness.base.model.report import Report
from harness.pipeline.session import Options, Session, time_limit
from harness.reports.answering import drafts
from harness.reports.answering.answer import answer_report
from harness.reports.answering.saving import TryResult
from harness.reports.parsing.draft import safe_name
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import is_script, read_report
from harness.reports.parsing.report_digest import summarise_report
from harness.reports.parsing.script import read_script
from harness.reports.reproduction.llm_probe import Chat


def try_it(source: str, flags: Flags, options: Options) -> TryResult:
    """Answer a report or a script, as `repro try` does. It is named by its path, "-" for stdin, or an issue's URL."""
    try:
        with Session(options) as session, time_limit(session, flags.budget):
            if flags.probe and flags.model:
                raise InputError("--probe and --model both supply the program to run; use only one")
            if not flags.probe and is_script(source):
                return _try_script(session, Path(source), flags)
            return _try_report(session, source, flags)
    except RecipeError as error:
        # The recipe was made from flags, so its line numbers would mean nothing to the user.
        raise InputError(f"{source}: {error.cause}") from None


def _try_script(session: Session, path: Path, flags: Flags) -> TryResult:
    script = read_script(path)
    result = answer_report(session, script.report, flags.with_script_requirements(script), script=script)
    return replace(result, notes=(*result.notes, *script.notes))


def _try_report(session: Session, location: str, flags: Flags) -> TryResult:
    chat = None
    if flags.model:
        chat = Chat(flags.model, session.sources)
        chat.announce()
    report = read_report(location, session.sources)
    if not report.repository:
        report = _with_a_unique_name(session, report)
    return answer_report(session, report, flags, chat)


def _with_a_unique_name(session: Session, report: Report) -> Report:
    """Add a number to a report's name if another file's answer has that name, as with a/issue.md and b/issue.md."""
    current = summarise_report(parse(report))
    name = safe_name(report.name)
    for next_number in itertools.count(2):
        record = drafts.saved_record(session.results, name)
        earlier = record.reported if record else None
        if not earlier or not earlier.origin or earlier.origin == current.origin:
            break
        # The same content means that the file was moved, or is in another checkout.
        if earlier.code == current.code and earlier.results == current.results:
            break
        name = safe_name(f"{report.name}_{next_number}")
    return replace(report, name=name)

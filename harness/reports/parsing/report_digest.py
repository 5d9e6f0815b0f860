"""What a record keeps of its report, so that a ruling expires when the report's code or results change."""

from pathlib import Path

from harness.base.model.record import Reported
from harness.base.model.release import ReleaseMap
from harness.base.model.report import Report
from harness.base.model.values import digest, timestamp

from .modules import names_of
from .parsed import ParsedReport
from .reported_output import expected_outputs, outputs_in_prose
from .versions import find_version_mentions, last_seen

# This many characters of a report are kept for `repro review`.
_MAX_EXCERPT_LENGTH = 4000
_DIGEST_LENGTH = 16


def _origin_digest(report: Report) -> str:
    """Identify where a report came from, without revealing a path. A report from stdin has no origin."""
    if report.address == "-":
        return ""
    if report.repository:
        return digest(report.address.lower())[:_DIGEST_LENGTH]
    return digest(str(Path(report.address).resolve()))[:_DIGEST_LENGTH]


def _results_digest(parsed: ParsedReport) -> str:
    """Digest the results that a report shows and expects. Other prose counts only in a file without code."""
    texts = []
    for step in parsed.steps:
        if parsed.is_in_main_post(step.block):
            texts += [step.result, step.comment]
    for passage in parsed.passages:
        if passage.block.is_fenced and parsed.is_in_main_post(passage.block):
            texts.append(passage.text)
    texts += [output.text for output in (*expected_outputs(parsed), *outputs_in_prose(parsed))]
    has_code = any(step.kind == "typed" for step in parsed.steps)
    if not parsed.report.repository and not has_code:
        texts.append(parsed.main_prose)
    return digest([text.split() for text in texts if text.strip()])[:_DIGEST_LENGTH]


def summarise_report(parsed: ParsedReport, subject: str = "", releases: ReleaseMap | None = None) -> Reported:
    """Summarise a report for its record. `last_seen` is filled in only if the subject's releases are given."""
    report = parsed.report
    last_seen_on = None
    if releases:
        names = names_of(subject)
        last_seen_on = last_seen(parsed, find_version_mentions(parsed.main_text, names, releases), names, releases)
    return Reported(
        words=report.posts[0].text.strip()[:_MAX_EXCERPT_LENGTH],
        code=parsed.code_digest,
        results=_results_digest(parsed),
        last_seen=str(last_seen_on) if last_seen_on else None,
        origin=_origin_digest(report),
        day=timestamp(report.day) if report.day else None,
    )

"""What a record keeps of its report, so that a ruling lapses when the report no longer says the same. Pure."""

from pathlib import Path

from harness.base.model.record import Reported
from harness.base.model.release import ReleaseMap
from harness.base.model.report import Report
from harness.base.model.values import digest, timestamp

from .modules import names_of
from .parsed import ParsedReport
from .reported_output import loose_wishes, results_in_prose
from .versions import last_seen, mentions

# Of a report's text, this much is kept for `repro review`.
_MOST_WORDS = 4000


def origin_of(report: Report) -> str:
    """Name where a report came from, without giving away a path. What came on stdin has no such name."""
    if report.address == "-":
        return ""
    return digest(report.address.lower() if report.repository else str(Path(report.address).resolve()))[:16]


def _results_digest(parsed: ParsedReport) -> str:
    """Name the results that the report pastes and expects. Other prose counts only in a file without code."""
    own_steps = (step for step in parsed.steps if step.block and step.block.post in parsed.first_posts)
    texts = [text for step in own_steps for text in (step.result, step.comment)]
    texts += [
        passage.text for passage in parsed.pasted if passage.block.number and passage.block.post in parsed.first_posts
    ]
    texts += [said.text for said in (*loose_wishes(parsed), *results_in_prose(parsed))]
    if not parsed.report.repository and not any(step.kind == "typed" for step in parsed.steps):
        texts.append(parsed.own_prose)
    return digest([text.split() for text in texts if text.strip()])[:16]


def reported(parsed: ParsedReport, subject: str = "", releases: ReleaseMap | None = None) -> Reported:
    """Sum a report up. Where its bug was last seen can be told only with the subject's releases."""
    report = parsed.report
    names = names_of(subject)
    seen = last_seen(parsed, mentions(parsed.own_text, names, releases), names, releases) if releases else None
    return Reported(
        words=report.posts[0].text.strip()[:_MOST_WORDS],
        code=parsed.code_digest,
        results=_results_digest(parsed),
        last_seen=str(seen) if seen else None,
        origin=origin_of(report),
        day=timestamp(report.day) if report.day else None,
    )

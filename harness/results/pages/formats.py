"""Records for other programs: CSV and JUnit XML."""

import csv
import io
from collections.abc import Iterable, Mapping
from xml.etree import ElementTree

from harness.base.model.record import Entry, Record
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import one_line, plain

from .grid import label

_COLUMNS = (
    *("python", "launcher", "variant", "env", "as_of", "arch", "workaround", "candidate", "held"),
    *("verdict", "reproduced", "total", "reason", "effect", "stale", "yanked", "when", "detail"),
)


def _field(item: object) -> str:
    if isinstance(item, Mapping):
        item = " ".join(f"{name}={'' if given is None else given}" for name, given in item.items())
    line = "" if item is None else str(item).lower() if isinstance(item, bool) else one_line(str(item), 2000)
    # A spreadsheet would run it as a formula.
    return "'" + line if line.startswith(("=", "+", "-", "@")) else line


def as_csv(records: Iterable[Record]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(("recipe", "subject", "version", "others", *_COLUMNS))
    for record in records:
        for entry in sorted(record.cells, key=lambda entry: (not entry.is_plain, entry.order)):
            others = {name: version for name, version in entry.versions.items() if name != record.subject}
            row = (record.recipe, record.subject, entry.version, others, *(getattr(entry, name) for name in _COLUMNS))
            writer.writerow(map(_field, row))
    return out.getvalue()


def _junit_outcome(entry: Entry) -> str | None:
    if entry.stale or entry.verdict == Verdict.UNTESTABLE:
        return "skipped"
    return "failure" if entry.verdict in AFFECTED else None if entry.verdict == Verdict.NOT_REPRODUCED else "error"


def as_junit(records: Iterable[Record]) -> str:
    """Write records as JUnit XML. A cell is a test that passes when the bug does not show."""
    root = ElementTree.Element("testsuites")
    for record in records:
        outcomes = [_junit_outcome(entry) for entry in record.cells]
        totals = {"failures": "failure", "errors": "error", "skipped": "skipped"}
        suite = ElementTree.SubElement(root, "testsuite", name=one_line(record.recipe), tests=str(len(outcomes)))
        suite.attrib |= {name: str(outcomes.count(outcome)) for name, outcome in totals.items()}
        for entry, outcome in zip(record.cells, outcomes, strict=True):
            seconds = sum(run.seconds for run in entry.evidence.runs) if entry.evidence else 0
            names = {"classname": one_line(record.recipe), "name": one_line(entry.describe(), 1000)}
            case = ElementTree.SubElement(suite, "testcase", names, time=f"{seconds:.3f}")
            if outcome:
                ElementTree.SubElement(case, outcome, message=one_line(label(entry))).text = plain(entry.detail or "")
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return document.decode() + "\n"

"""Records as CSV and as JUnit XML, for other programs."""

import csv
import io
from collections.abc import Iterable, Mapping
from xml.etree import ElementTree

from harness.base.model.record import Entry, Record
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import escape_controls, one_line

from .grid import label

# The fields of an entry that become columns.
_AXIS_COLUMNS = ("python", "launcher", "variant", "env", "as_of", "arch", "workaround", "candidate", "held")
_RESULT_COLUMNS = ("verdict", "reproduced", "total", "reason", "effect", "stale", "yanked", "when", "detail")
_ENTRY_COLUMNS = _AXIS_COLUMNS + _RESULT_COLUMNS
# A spreadsheet runs a field that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@")


def _csv_field(item: object) -> str:
    if item is None:
        return ""
    if isinstance(item, bool):
        return str(item).lower()
    if isinstance(item, Mapping):
        item = " ".join(f"{name}={text or ''}" for name, text in item.items())
    line = one_line(str(item), 2000)
    if line.startswith(_FORMULA_STARTS):
        return "'" + line
    return line


def as_csv(records: Iterable[Record]) -> str:
    """Format records as CSV, with one row for each cell."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(("recipe", "subject", "version", "others", *_ENTRY_COLUMNS))
    for record in records:
        for entry in sorted(record.cells, key=lambda entry: (not entry.is_plain, entry.order)):
            other_packages = {name: version for name, version in entry.versions.items() if name != record.subject}
            row = [record.recipe, record.subject, entry.version, other_packages]
            row += [getattr(entry, column) for column in _ENTRY_COLUMNS]
            writer.writerow(_csv_field(item) for item in row)
    return output.getvalue()


def _junit_outcome(entry: Entry) -> str | None:
    """Return the tag of the element that marks the cell's test case. A test that passes has none."""
    if entry.stale or entry.verdict == Verdict.UNTESTABLE:
        return "skipped"
    if entry.verdict in AFFECTED:
        return "failure"
    if entry.verdict == Verdict.NOT_REPRODUCED:
        return None
    return "error"


def _junit_case(recipe: str, entry: Entry) -> ElementTree.Element:
    seconds = 0.0
    if entry.evidence:
        seconds = sum(run.seconds for run in entry.evidence.runs)
    name = one_line(entry.describe(), 1000)
    case = ElementTree.Element("testcase", classname=one_line(recipe), name=name, time=f"{seconds:.3f}")
    outcome = _junit_outcome(entry)
    if outcome:
        problem = ElementTree.SubElement(case, outcome, message=one_line(label(entry)))
        problem.text = escape_controls(entry.detail or "")
    return case


def _junit_suite(record: Record) -> ElementTree.Element:
    outcomes = [_junit_outcome(entry) for entry in record.cells]
    suite = ElementTree.Element(
        "testsuite",
        name=one_line(record.recipe),
        tests=str(len(outcomes)),
        failures=str(outcomes.count("failure")),
        errors=str(outcomes.count("error")),
        skipped=str(outcomes.count("skipped")),
    )
    suite.extend([_junit_case(record.recipe, entry) for entry in record.cells])
    return suite


def as_junit(records: Iterable[Record]) -> str:
    """Format records as JUnit XML. Each cell is a test, which passes if the bug does not show."""
    root = ElementTree.Element("testsuites")
    root.extend([_junit_suite(record) for record in records])
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return document.decode() + "\n"

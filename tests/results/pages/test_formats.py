import csv
from xml.etree import ElementTree

from support.made_up import entry, record

from harness.results.pages.formats import as_csv, as_junit


def csv_rows(*cells):
    return list(csv.DictReader(as_csv([record("", cells=cells)]).splitlines()))


def test_csv_has_plain_text_for_mappings_flags_and_missing_values():
    (row,) = csv_rows(entry(1, "B", versions={"widget": "1", "dep": "2"}, env={"A": "1", "B": None}))
    assert [row[name] for name in ("others", "env", "stale", "reason", "total")] == [
        "dep=2",
        "A=1 B=",
        "false",
        "",
        "3",
    ]


def test_a_csv_field_cannot_be_a_formula():
    (row,) = csv_rows(entry(1, "B", detail="=1+1"))
    assert row["detail"] == "'=1+1"


def test_only_a_current_clean_cell_passes_in_junit():
    cells = (*record("GBF?-").cells, entry(6, "G", stale=True), entry(7, "-", verdict=None))
    (suite,) = ElementTree.fromstring(as_junit([record("", cells=cells)]))
    marks = [[mark.tag for mark in case] for case in suite]
    assert marks == [[], ["failure"], ["failure"], ["error"], ["skipped"], ["skipped"], ["error"]]
    assert suite.attrib == {"name": "bug", "tests": "7", "failures": "2", "errors": "2", "skipped": "2"}

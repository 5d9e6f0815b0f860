from support.lab import ROOT
from support.made_up import entry, record

import harness
from harness.results.pages import table


def test_the_shipped_records_answer_fits_one_screen():
    lines = table.terminal(harness.read_record("int64_mean", ROOT / "results"), 100).splitlines()
    assert lines[1].startswith("Still open in accelerate")
    # Its six columns take two tables at this width.
    assert len(lines) <= 26


def test_rows_are_in_pep_440_order_and_wide_tables_are_split():
    cells = [entry(version, "B", python=f"3.{minor}") for version in ("1.10", "1.9") for minor in range(8, 14)]
    lines = table.terminal(record("", cells=tuple(cells)), width=60).splitlines()
    assert [line.split()[0] for line in lines if "reproduced 3/3" in line] == ["1.9", "1.10"] * 2


def test_a_stale_verdict_gets_no_colour():
    text = table.terminal(record("..", cells=(entry(1, "B"), entry(2, "G", stale=True))), colour=True)
    assert "\x1b[31mreproduced 3/3\x1b[0m" in text
    assert " not-reproduced 0/3 (stale)\n" in text


def test_the_last_line_says_where_the_omitted_releases_are():
    text = table.terminal(record("G?G?G?G?G"), more="results/bug/README.md")
    assert text.splitlines()[-1] == "Details    results/bug/README.md (2 more releases), or --verbose"

import pytest
from support.lab import ROOT
from support.made_up import record

import harness
from harness.results.pages import table
from harness.results.pages.answer import answer
from harness.results.pages.cell_groups import describe_versions_briefly
from harness.results.pages.generated_files import write_generated
from harness.results.pages.grid import label
from harness.results.pages.timeline import timeline


@pytest.mark.parametrize(
    ("signs", "more", "headline"),
    [
        ("GBG", {}, "Fixed in widget 3: upgrade."),
        ("GBG.", {}, "Fixed in widget 3: upgrade. Releases after 3 were not run."),
        ("B.G", {}, "Gone in widget 3: upgrade."),
        ("GBB", {}, "Still open in widget 3."),
        ("BGB", {}, "Still open in widget 3. It was fixed in 2, and came back in 3."),
        ("BG.B", {}, "Still open in widget 4. It was fixed in 2, and came back later."),
        ("B?", {}, "Reproduced on widget 1; no fix seen."),
        ("B.G", {"yanked": ("3",)}, "Reproduced on widget 1; 3 is clean but yanked."),
        ("GG", {}, "Not reproduced on widget 1 and 2."),
        ("--", {}, "No release of widget could be tested."),
    ],
)
def test_the_headline_says_whether_it_is_fixed(signs, more, headline):
    assert answer(record(signs, **more)).headline == headline


def test_equal_neighbours_are_folded_and_gaps_are_counted():
    rows = answer(record("GGGBB.BBGG")).table.rows
    assert [(row.name, label(row.entries[0])) for row in rows] == [
        ("1 to 3", "not-reproduced 0/9"),
        ("4 to 8 (4 of 5)", "reproduced 12/12"),
        ("9 and 10", "not-reproduced 0/6"),
    ]


def test_the_shipped_records_answer_fits_one_screen():
    lines = table.terminal(harness.read_record("int64_mean", ROOT / "results"), 100).splitlines()
    assert lines[1].startswith("Still open in accelerate")
    assert len(lines) <= 24


def test_releases_stand_on_the_axis_by_their_dates():
    days = {"1": "2020-01-01", "2": "2020-01-11", "3": "2020-04-10"}
    (strip,) = timeline(record("B.G", published={one: f"{day}T00:00:00Z" for one, day in days.items()})).strips
    assert ([place for place, _ in strip.marks], strip.not_run) == ([98, 2], (11.6,))


def test_a_file_that_the_user_wrote_or_edited_is_left_alone(tmp_path):
    path, progress = tmp_path / "README.md", harness.Progress()
    assert [write_generated(path, text, progress) for text in ("first\n", "second\n")] == ["README.md"] * 2
    for text in ("Mine.\n" + path.read_text(), "Mine."):
        path.write_text(text)
        assert write_generated(path, "third\n", progress) == "README.repro.md"
        assert path.read_text() == text


def test_a_stretch_of_clean_releases_does_not_reach_across_an_affected_one():
    made = record("G.G.G.G.G.G.BG.G.G.G.G.G")
    clean = [entry.version for entry in made.cells if entry.verdict == "not-reproduced"]
    assert describe_versions_briefly(made, clean) == "1 to 11 (6 of them) and 14 to 24 (6 of them)"

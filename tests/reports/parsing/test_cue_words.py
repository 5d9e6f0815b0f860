import pytest

from harness.reports.parsing.cue_words import label_of, split_paired_lead


@pytest.mark.parametrize(
    ("text", "label"), [("I expected 3, but got:", "happened"), ("This works:", "fine"), ("Here is my code:", None)]
)
def test_the_last_cue_gives_the_label(text, label):
    assert label_of(text) == label


@pytest.mark.parametrize(
    ("lead", "leads"),
    [
        ("Old output, then new output:", ("Old output", "new output:")),
        ("The script and its log:", None),
        ("What I get and what you get:", None),
    ],
)
def test_a_lead_is_split_only_between_two_different_labels(lead, leads):
    assert split_paired_lead(lead) == leads

from support.made_up import record

from harness.results.pages.timeline import timeline

PUBLISHED = {"1": "2020-01-01T00:00:00Z", "2": "2020-01-11T00:00:00Z", "3": "2020-04-10T00:00:00Z"}


def marks(strip):
    return [(entry.version, position) for position, entry in strip.marks]


def test_releases_are_placed_by_their_dates_and_affected_ones_are_drawn_last():
    (strip,) = timeline(record("B.G", published=PUBLISHED)).strips
    assert marks(strip) == [("3", 98), ("1", 2)]
    assert strip.not_run == (11.6,)


def test_the_axis_is_labelled_with_the_months_between_the_releases():
    labels = timeline(record("B.G", published=PUBLISHED)).labels
    assert [text for _, text in labels] == ["2020-02", "2020-03", "2020-04"]


def test_releases_without_dates_are_spaced_evenly():
    (strip,) = timeline(record("BBB")).strips
    assert marks(strip) == [("1", 2), ("2", 50), ("3", 98)]

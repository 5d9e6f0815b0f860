from harness.results.pages.contrast import Contrast


def test_whole_words_are_marked_where_two_outcomes_differ():
    contrast = Contrast(statement="f()", old_release="1", old="size is 10", new_release="2", new="size is 12 cm")
    old, new = contrast.marked()
    assert old == [("size is ", False), ("10", True)]
    assert new == [("size is ", False), ("12 cm", True)]

import pytest

from harness.judge.output_matching import has_lines, has_values, has_values_in_any_order, same_values


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [("b\nc", True), ("a\n...\nc", True), ("a\nc", False), ("c\n...\na", False), ("lon", False)],
)
def test_lines_must_be_whole_and_in_order(wanted, expected):
    assert has_lines("a\n\x1b[31mb\x1b[0m  \nc\nlong\n", wanted=wanted) is expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("np.float64(1.50)", "1.5", True),
        ("Int64Index([1, 2], dtype='int64')", "Index([1, 2])", True),
        ("u'a'", '"a"', True),
        ("0.30000000000000004", "0.3", True),
        ("0.3001", "0.3", False),
        ("1.0", "1", False),
        ("[1]", "(1)", False),
    ],
)
def test_values_are_compared_without_their_formatting(first, second, expected):
    assert same_values(first, second) is expected


@pytest.mark.parametrize(
    ("wanted", "expected"), [("[1, 2]", True), ("[1, 2]\n...\nend", True), ("[1", True), ("2", False)]
)
def test_values_may_span_lines_but_must_fill_them(wanted, expected):
    assert has_values("start\n[1,\n 2]\n\nend", wanted=wanted) is expected


@pytest.mark.parametrize(("stdout", "expected"), [("x\n{'b': 2,\n 'a': 1}", True), ("{'b': 2, 'a': 1, 'c': 3}", False)])
def test_values_in_any_order_must_be_all_that_their_lines_hold(stdout, expected):
    assert has_values_in_any_order(stdout, wanted="{'a': 1, 'b': 2}") is expected

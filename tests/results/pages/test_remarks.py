from support.made_up import entry, record

from harness.base.model.record import About
from harness.results.pages import remarks


def texts(function, *cells, **fields):
    return [str(remark) for remark in function(record("...", cells=cells, **fields))]


def test_releases_without_a_wheel_share_one_remark():
    cells = [entry(version, "-", detail=f"widget {version} has no wheel") for version in (1, 2, 3)]
    assert texts(remarks.obstacles, *cells) == ["Untestable on 1 to 3: the release has no wheel"]


def test_errors_that_differ_only_in_an_address_share_one_remark():
    cells = [entry(1, "?", detail="bad 0x111111"), entry(2, "?", detail="bad 0x222222")]
    assert texts(remarks.obstacles, *cells) == ["Failed for another reason on 1 and 2: bad 0x222222"]


def test_side_remarks_that_differ_only_in_a_temporary_path_are_merged():
    cells = [entry(1, "G", remarks=("no /tmp/a",)), entry(2, "G", remarks=("no /tmp/b",))]
    assert texts(remarks.side_remarks, *cells) == ["On 1 and 2: no /tmp/a"]


def test_the_command_for_unfinished_cells_names_the_recipe():
    result = texts(remarks.stale_and_unfinished, entry(1, "-", verdict=None), about=About(path="recipes/bug.yaml"))
    assert result == ["Unfinished: 1 cell. To finish them: repro matrix recipes/bug.yaml --resume"]


def test_only_plain_cells_are_counted_as_stale():
    (text,) = texts(remarks.stale_and_unfinished, entry(1, "B", stale=True), entry(1, "B", stale=True, held={}))
    assert text.startswith("Stale: 1 cell,")


def test_the_limit_of_clean_runs_is_that_of_the_cell_with_the_fewest():
    (text,) = texts(remarks.limits_of_clean_runs, entry(1, "G", total=10), entry(2, "G"), entry(3, "B"))
    assert text.startswith("3 clean runs rule out only")

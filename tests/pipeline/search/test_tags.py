import pytest

from harness.pipeline.search.tags import find_release_tag


@pytest.mark.parametrize(
    ("tags", "name", "prefix"),
    [
        (["1.2", "1.20"], "1.2", ""),
        (["1.2", "v1.2.0"], "v1.2.0", "v"),
        (["v1.2.0", "v1.2.0rc1"], "v1.2.0", "v"),
        (["rel_1_2_0"], "rel_1_2_0", "rel_"),
        (["releases/1.2.0"], "releases/1.2.0", "releases/"),
        (["other-1.2.0", "v1.2.0", "my_widget==1.2.0"], "my_widget==1.2.0", "my_widget=="),
        (["my-widget/v1.2.0"], "my-widget/v1.2.0", "my-widget/v"),
        (["packages/other/v1.2.0", "packages/my-widget/v1.2.0"], "packages/my-widget/v1.2.0", "packages/my-widget/v"),
    ],
)
def test_a_tag_is_found_by_its_usual_spellings(tags, name, prefix):
    assert find_release_tag("my-widget", "1.2.0", tags) == (name, prefix)


def test_the_tags_of_other_projects_and_versions_are_not_taken():
    assert find_release_tag("my-widget", "1.2.0", ["my-widget-core-1.2.0", "11.2.0", "0.1.2.0"]) is None

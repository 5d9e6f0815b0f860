from pathlib import Path

import pytest

from harness.tracker.naming import recipe_name_for_issue

OURS = "https://example.invalid/Team/Widget/issues/7"
THEIRS = "https://example.invalid/fork/widget/issues/7"


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        ("recipes/other.yaml", f"source: {THEIRS}\n", "widget_7"),
        ("recipes/widget_7.yaml", f"source: {OURS}\n", "widget_7"),
        ("recipes/widget_7.yaml", "probe: widget_7.py\n", "widget_7"),
        ("recipes/widget_7.yaml", f"source: {THEIRS}\n", "team_widget_7"),
        ("rulings/widget_7.yaml", f"ruling: dismissed\nissue: {THEIRS}\n", "team_widget_7"),
        ("recipes/team_widget_7.yaml", "probe: team_widget_7.py\n", "team_widget_7"),
    ],
    ids=["free", "ours", "nobody's", "their recipe", "their ruling", "the long name is in use"],
)
def test_the_owner_is_in_the_name_only_if_the_short_name_is_taken(folder, path, text, name):
    folder.write(path, text)
    assert recipe_name_for_issue("team/widget", 7, Path("results")) == name

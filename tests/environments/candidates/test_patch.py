import io
import zipfile

import pytest
from support.index import wheel

from harness.base.errors import InputError
from harness.environments.candidates.patch import patched_wheel, read_patch

FIX = "@@ -2 +2 @@\n-bug\n+fix\n"


def diff(hunks, old="a/widget/core.py", new="b/widget/core.py"):
    return f"--- {old}\n+++ {new}\n{hunks}"


@pytest.fixture
def apply(tmp_path):
    """Patches a wheel whose widget/core.py has that text. Returns the new files, and the paths that were skipped."""

    def apply(patch, text="first\nbug\n"):
        name, content = wheel("widget", "1.0", files={"widget/core.py": text})
        (tmp_path / name).write_bytes(content)
        patched, skipped = patched_wheel(tmp_path / name, read_patch("fix.patch", patch.encode()), "fix.patch")
        with zipfile.ZipFile(io.BytesIO(patched)) as archive:
            return {name: archive.read(name).decode() for name in archive.namelist()}, skipped

    return apply


@pytest.mark.parametrize("path", ["widget/core.py", "a/src/widget/core.py", "a/widget/python/widget/core.py"])
def test_a_path_in_the_repository_is_matched_by_its_end(apply, path):
    files, _ = apply(diff(FIX, old=path, new=path))
    assert files["widget/core.py"] == "first\nfix\n"


@pytest.mark.parametrize(
    ("text", "hunks", "expected"),
    [
        ("bug\n1\n2\n3\nbug\n", "@@ -4 +4 @@\n-bug\n+fix\n", "bug\n1\n2\n3\nfix\n"),
        ("1\n2\n", "@@ -1,0 +2 @@\n+new\n", "1\nnew\n2\n"),
        # The first hunk is found two lines later than it says, so the second is looked for two lines later too.
        ("1\n2\nbug\nx\n3\nx\n", "@@ -1 +1 @@\n-bug\n+fix\n@@ -4 +4 @@\n-x\n+y\n", "1\n2\nfix\nx\n3\ny\n"),
    ],
)
def test_a_hunk_goes_where_it_fits_nearest_to_its_line(apply, text, hunks, expected):
    files, _ = apply(diff(hunks), text)
    assert files["widget/core.py"] == expected


def test_files_are_added_and_removed_and_the_record_follows(apply):
    added = diff("@@ -0,0 +1 @@\n+new\n", old="/dev/null", new="b/widget/new.py")
    removed = diff("@@ -1,2 +0,0 @@\n-first\n-bug\n", new="/dev/null")
    files, _ = apply(added + removed)
    assert files["widget/new.py"] == "new\n"
    assert "widget/core.py" not in files
    record = files["widget-1.0.dist-info/RECORD"]
    assert '"widget/new.py",sha256=' in record
    assert "core.py" not in record


@pytest.mark.parametrize("path", ["tests/widget/core.py", "widget/tests/test_core.py", "widget/../core.py", "README"])
def test_a_file_outside_the_package_is_skipped(apply, path):
    _, skipped = apply(diff(FIX) + diff(FIX, old=f"a/{path}", new=f"b/{path}"))
    assert skipped == [path]


@pytest.mark.parametrize(
    ("patch", "problem"),
    [
        (diff("@@ -2 +2 @@\n-other\n+fix\n"), r"hunk 1 \(@@ -2,1 \+2,1 @@\) does not apply"),
        (diff("@@ -2 +2 @@\n-other\n+bug\n"), "is already applied"),
        (diff(FIX, old="a/widget/absent.py", new="b/widget/absent.py"), "the release has no such file"),
        (diff(FIX, old="a/README", new="b/README"), r"none of the patch's files \(README\)"),
        ("just some text", "holds no unified diff"),
    ],
)
def test_a_patch_that_cannot_be_tried_is_refused(apply, patch, problem):
    with pytest.raises(InputError, match=problem):
        apply(patch)

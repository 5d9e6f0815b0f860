import subprocess

import pytest
from support.index import wheel
from support.lab import BAD, GOOD
from support.sources import project

from harness import InputError
from harness.sources.checkout import split_git_url

PATCH = """\
--- a/src/widget/__init__.py
+++ b/src/widget/__init__.py
@@ -1,2 +1,2 @@
 def work():
-    raise ValueError('the bug')
+    return 'fixed'
--- /dev/null
+++ b/tests/test_widget.py
@@ -0,0 +1 @@
+pass
"""


def checkout(lab, version, code, **more):
    for name, text in project("widget", version, code, **more).items():
        lab.write(f"repo/{name}", text)
    return "repo"


def effects(lab, *candidates):
    lab.recipe()
    result = lab.matrix(candidates=candidates)
    assert result.entries[0].verdict == "reproduced" and result.record.fixed_in is None
    return [entry.effect for entry in result.entries[1:]]


def test_a_patch_runs_beside_the_release(lab):
    useless = PATCH.replace("return 'fixed'", "raise ValueError()")
    assert effects(lab, lab.write("fix.patch", PATCH), lab.write("no.diff", useless)) == ["works", "no-effect"]
    assert "fixes it" in lab.stored_text() and "does not fix it" in lab.stored_text()


def test_the_note_follows_a_candidate(lab):
    lab.cell()
    lab.repro("publish")
    effects(lab, lab.write("fix.patch", PATCH))
    assert "**What works:** fix.patch" in (lab.folder / "results/bug/evidence.md").read_text()


def test_a_patch_that_does_not_apply_says_which_hunk(lab):
    with pytest.raises(InputError, match=r"widget/__init__\.py: hunk 1 \(@@ -1,2 \+1,2 @@\) does not apply"):
        effects(lab, lab.write("fix.patch", PATCH.replace("the bug", "another")))
    assert lab.verdicts() == {"1.0": "reproduced"}


def test_a_wheel_brings_its_new_requirements(lab):
    lab.index.publish("dep", "1.0", GOOD, day="2025-01-01")
    name, content = wheel("widget", "2.0.dev0", "from dep import work", requires=["dep"])
    (lab.folder / name).write_bytes(content)
    assert effects(lab, name) == ["works"]


def test_a_checkout_a_ref_and_a_pull_request_are_built_in_a_container(lab, program):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        subprocess.run([program("git"), *identity, *words], cwd=lab.folder / "repo", check=True, capture_output=True)

    lab.index.publish("tool", "1.0")
    checkout(lab, "1.1", BAD)
    git("init")
    for code, ref in ((GOOD, "refs/heads/fix"), (BAD, "refs/pull/7/head")):
        lab.write("repo/widget/__init__.py", code)
        git("add", ".")
        git("commit", "-m", "change")
        git("update-ref", ref, "HEAD")
    lab.write("repo/widget/__init__.py", GOOD + "# not committed")
    url = (lab.folder / "repo").as_uri()
    assert effects(lab, "repo", f"git+{url}@fix", f"{url}/pull/7") == ["works", "works", "no-effect"]
    assert str(lab.folder) not in lab.stored_text()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("https://example.invalid/o/r/pull/12/files", ("https://example.invalid/o/r", "refs/pull/12/head")),
        ("git@example.invalid:o/r.git@a/b", ("git@example.invalid:o/r.git", "a/b")),
        ("https://me:pw@example.invalid/r.git", ("https://me:pw@example.invalid/r.git", "HEAD")),
        ("--upload-pack=x", None),
    ],
)
def test_git_addresses(given, expected):
    assert split_git_url(given) == expected


def test_recheck_holds_the_candidate_to_expect_and_not_the_newest_release(lab):
    lab.releases({"1.0": BAD, "1.1": GOOD})
    lab.cell()
    useless = lab.write("no.patch", PATCH.replace("return 'fixed'", "raise ValueError()"))
    expect = ("--expect", "not-reproduced")
    for _ in ("run now", "run before"):
        assert "has no effect" in lab.repro("recheck", "--candidate", useless, *expect, status=1).stdout
    assert "What works fix.patch" in lab.repro("recheck", "--candidate", lab.write("fix.patch", PATCH), *expect).stdout


def test_a_clean_candidate_without_the_releases_compiled_module_is_no_fix(lab):
    lab.index.publish("widget", "1.0", BAD, files={"widget/_fast.abi3.so": ""})
    name, content = wheel("widget", "1.1", GOOD)
    (lab.folder / name).write_bytes(content)
    assert effects(lab, name) == ["inconclusive"]
    assert "lacks the release's compiled widget._fast" in lab.stored_text()


def test_a_revision_older_than_the_bug_is_no_fix(lab):
    lab.index.publish("tool", "1.0")
    assert effects(lab, checkout(lab, "0.9", GOOD)) == ["inconclusive"]
    assert "does not show the bug, but is older than it" in lab.stored_text()

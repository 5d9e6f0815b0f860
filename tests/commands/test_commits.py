import json
import re

import pytest
from support.lab import BAD, GOOD
from support.repository import Checkout

import harness


@pytest.fixture
def repo(lab):
    lab.index.publish("tool", "1.0", day="2020-01-01")
    return Checkout(lab.folder / "repo", within="packages/widget/")


def test_the_commits_that_brought_and_fixed_a_bug_reach_every_report(lab, repo):
    repo.git("remote", "add", "origin", "git@example.invalid:team/widget.git")
    repo.git("tag", "v1.0", repo.code(GOOD))
    for number in range(6):
        repo.commit({"README": str(number)})
    culprit = repo.code(BAD, "Make it <faster>")
    repo.git("tag", "widget-1.1", repo.commit({"README": "released"}))
    fix = repo.code(GOOD + "# fixed")
    repo.git("tag", "1.2", fix)
    lab.releases({"1.0": GOOD, "1.1": BAD, "1.2": GOOD})
    lab.recipe()
    stdout = " ".join(lab.repro("bisect", "bug", "--commits", "repo").stdout.split())
    link = f"https://example.invalid/team/widget/commit/{culprit}"
    assert re.search(rf'Began in {culprit[:12]} "Make it <faster>" \(20\d\d-\d\d-\d\d\) {link}', stdout)
    record = harness.read_record("bug")
    assert (record.introduced_by, record.fixed_by) == (culprit, fix)
    assert all(entry.candidate is None for entry in record.cells)
    # Commits that install the same files share their runs.
    commit_record = lab.folder / "results/bug/commits/results.json"
    commit_cells = json.loads(commit_record.read_text())["cells"]
    assert len(commit_cells) <= 4
    harness.publish()
    assert f"<{link}>" in (lab.folder / "results/bug/evidence.md").read_text()
    assert f'<a href="{link}"' in (lab.folder / "results/_site/bug/index.html").read_text()
    harness.bisect("bug", lab.options(), commits="repo")
    assert json.loads(commit_record.read_text())["cells"] == commit_cells
    lab.recipe(symptom={"raises": "Exception"})
    assert lab.matrix().record.introduced_by is None


def test_a_fix_on_main_is_news_once_and_leads_to_its_commit(lab, repo):
    repo.git("tag", "1.0", repo.code(BAD))
    lab.recipe()
    assert harness.matrix("bug", lab.options(), main="repo").record.main.verdict == "reproduced"
    repo.commit({"packages/widget/pyproject.toml": "not TOML"})
    (broken,) = harness.recheck(["bug"], lab.options(), main="repo")
    assert (broken.record.main.verdict, broken.news) == ("untestable", ())
    fix = repo.code(GOOD)
    (first,) = harness.recheck(["bug"], lab.options(), main="repo")
    (second,) = harness.recheck(["bug"], lab.options(), main="repo")
    assert first.news[0].startswith("Fixed on main, and not released")
    assert (second.news, second.ran, second.record.fixed_in) == ((), (), None)
    assert f"main {fix[:10]}" in (lab.folder / "results/bug/README.md").read_text()
    (search,) = harness.bisect("bug", lab.options(), commits="repo").commits
    # The commit that does not build hides which of the two it is.
    assert (search.turn, search.suspect_count) == ("fixed", 2)


def test_a_report_goes_to_the_commit_that_brought_a_bug_which_no_release_has(lab, repo):
    repo.git("tag", "1.0", repo.code(GOOD))
    culprit = repo.code(BAD)
    lab.releases({"1.0": GOOD})
    lab.write("issue.md", "# widget fails on main\n```\nimport widget\nwidget.work()\n```\nValueError: the bug\n")
    stdout = " ".join(lab.repro("try", "issue.md", "--main", "repo", "--commits", "--runs", "1").stdout.split())
    assert "Only on main" in stdout
    assert f"Began in {culprit[:12]}" in stdout


def test_sources_that_disagree_with_the_releases_stop_the_search(lab, repo):
    repo.git("tag", "1.0", repo.code(GOOD))
    repo.git("tag", "1.1", repo.code(GOOD + "# later"))
    lab.releases({"1.0": GOOD, "1.1": BAD})
    lab.recipe()
    stdout = " ".join(lab.repro("bisect", "bug", "--commits", "repo").stdout.split())
    assert "no commit is named: built from source, 1.0 is not-reproduced, and 1.1 is not-reproduced" in stdout


def test_two_refs_need_no_release_and_a_broken_commit_gives_a_range(lab, repo):
    lab.recipe()
    del lab.index.projects["widget"]
    good = repo.code(GOOD)
    broken = repo.commit({"packages/widget/backend.py": "("})
    bad = repo.code(BAD)
    result = harness.bisect("bug", lab.options(), commits="repo", refs=(good[:8], "main"))
    assert result.record.introduced_by is None
    assert [commit.hash for commit in result.commits[0].suspects] == [broken, bad]


def test_check_exits_as_git_bisect_run_wants_and_records_nothing(lab, repo):
    lab.releases({"1.0": GOOD})
    lab.recipe()
    bad = repo.code(BAD)
    assert "has the bug" in lab.repro("check", "bug", "repo", status=1).stdout
    repo.code(GOOD)
    assert "is clean" in lab.repro("check", "../recipes/bug.yaml", cwd=repo.folder).stdout
    lab.repro("check", "../recipes/bug.yaml", bad, cwd=repo.folder, status=1)
    repo.write({"packages/widget/backend.py": "("})
    assert "did not build" in lab.repro("check", "bug", "repo", status=125).stdout
    assert not list(lab.folder.rglob("results"))


def test_a_source_that_is_not_there_is_bad_input(desk):
    desk.recipe()
    assert "no such patch" in desk.refusal("check", "bug", "fix.patch")


def test_a_commit_that_caps_a_dependency_gets_the_same_one_as_the_others(lab, repo):
    for version in "1", "2":
        lab.index.publish("dep", version + ".0", f"V = {version}")
    bad = "import dep\ndef work():\n    if dep.V == 2: raise ValueError"
    lab.recipe()
    good = repo.code(GOOD, requires=["dep"])
    culprit = repo.code(bad, requires=["dep<2"])
    repo.code(bad, requires=["dep"])
    result = harness.bisect("bug", lab.options(), commits="repo", refs=(good, "main"))
    assert result.record.introduced_by == culprit


def test_a_fix_on_main_is_found_from_an_affected_release_branch(lab, repo):
    lab.recipe()
    repo.code(BAD)
    repo.git("checkout", "-qb", "stable")
    repo.commit({"README": "stable"})
    repo.git("checkout", "-q", "main")
    fix = repo.code(GOOD)
    assert harness.bisect("bug", lab.options(), commits="repo", refs=("main", "stable")).record.fixed_by == fix


def test_check_runs_a_series_that_no_release_can_be_installed_in(lab, repo):
    for version in "1", "2":
        lab.index.publish("dep", version + ".0", f"V = {version}")
    lab.index.publish("widget", "1.0", GOOD, requires=["dep<2"])
    lab.recipe(matrix={"widget": "*", "dep": ["1.0", "2.0"]})
    repo.code("import dep\ndef work():\n    if dep.V == 2: raise ValueError", requires=["dep"])
    assert harness.check("bug", "repo", lab.options()).has_bug


def test_check_prepares_with_the_checkout_unless_a_release_is_named(lab, repo):
    code = "def save(): open('kept', 'w').write({!r})\ndef work(): int(open('kept').read())"
    lab.releases({"1.0": code.format("1")})
    lab.write("recipes/save.py", "import widget\nwidget.save()")
    repo.code(code.format("corrupt"))
    lab.recipe(prepare={"probe": "save.py", "with": {"tool": "1.0"}})
    assert harness.check("bug", "repo", lab.options()).has_bug
    lab.recipe(prepare={"probe": "save.py", "with": {"widget": "1.0"}})
    assert harness.check("bug", "repo", lab.options()).has_bug is False


def test_a_pointer_to_a_large_file_is_not_built_as_the_file(lab, repo):
    repo.code(GOOD, files={"widget/table.py": "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"})
    lab.recipe()
    assert "Git LFS" in lab.refusal("matrix", "bug", "--candidate", f"{repo.folder.as_uri()}@main")

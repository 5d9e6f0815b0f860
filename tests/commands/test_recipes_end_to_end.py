"""What the commands on recipes claim, refuse and leave alone."""

import json

from support.doubles import FakeExecutor
from support.lab import BAD, GOOD

import harness


def test_publish_leaves_a_readme_that_the_user_wrote(double):
    readme = double.write("results/README.md", "Ask Kim before deleting these.\n")
    double.cell()
    harness.publish()
    assert readme.read_text() == "Ask Kim before deleting these.\n"
    assert "bug" in readme.with_name("README.repro.md").read_text()


def test_publish_refuses_a_record_with_two_different_entries_for_one_cell(double):
    double.cell()
    path = double.folder / "results/bug/results.json"
    record = json.loads(path.read_text())
    (entry,) = record["cells"]
    record["cells"] = [entry, entry | {"when": "2023-03-03T00:00:00Z"}]
    path.write_text(json.dumps(record))
    assert "also cells[0]" in double.refusal("publish")


def test_a_release_that_once_showed_the_bug_is_no_fix_after_later_clean_runs(double, monkeypatch):
    # The double keeps each result, so it cannot be flaky. For one call, 2.0 gets the answer of 1.0.
    double.releases({"1.0": BAD, "2.0": GOOD})
    double.recipe(matrix={"widget": "1.0"})
    answers = []
    answer = FakeExecutor._answer

    def first_answer(executor, job, step):
        answers.append(answer(executor, job, step))
        return answers[0]

    with monkeypatch.context() as patch:
        patch.setattr(FakeExecutor, "_answer", first_answer)
        double.matrix()
        double.recipe()
        double.matrix()
    record = double.matrix(runs=10).record
    assert (double.verdicts(), record.fixed_in) == ({"1.0": "reproduced", "2.0": "flaky"}, None)


def test_matrix_contacts_no_server_that_only_the_recipe_names(double, hub):
    hub.files["/words.txt"] = b"abc"
    double.recipe(inputs=[{"url": hub.url + "/words.txt"}])
    assert "--fetch 127.0.0.1" in double.refusal("matrix", "bug")
    assert hub.requests == []


def test_shrink_changes_no_file_of_the_recipe_without_save(double):
    probe = "import widget\nunused = 5\nwidget.work()\n"
    double.recipe(probe)
    assert double.repro("shrink", "bug").stdout == "import widget\nwidget.work()\n"
    assert (double.folder / "recipes/bug.py").read_text() == probe
    assert sorted(path.name for path in double.folder.glob("recipes/*")) == ["bug.py", "bug.yaml"]


def test_try_runs_a_script_with_a_main_block_as_a_script_although_it_has_a_test(double):
    double.releases({"1.0": BAD})
    double.write("report.py", "import widget\ndef test_nothing(): pass\nif __name__ == '__main__': widget.work()\n")
    record = json.loads(double.repro("try", "report.py", "--with", "widget", "--runs", "1", "--format", "json").stdout)
    assert [cell["verdict"] for cell in record["cells"]] == ["reproduced"]


def test_try_does_not_take_a_missing_shared_library_for_the_bug(lab):
    lab.releases({"1.0": "from ctypes import cdll\ndef work(): cdll.LoadLibrary('libscanner.so.2')"})
    lab.write("report.py", "import widget\nwidget.work()\n")
    record = json.loads(lab.repro("try", "report.py", "--with", "widget", "--runs", "1", "--format", "json").stdout)
    assert [(cell["verdict"], cell["reason"]) for cell in record["cells"]] == [("other-failure", "sandbox")]

from support.lab import BAD, GOOD

from harness.commands.try_it import try_it
from harness.reports.parsing.flags import Flags


def test_shrink_saves_a_smaller_probe_with_the_same_answer(double):
    double.releases({"1.0": BAD, "1.1": GOOD})
    double.write("bug.py", "import widget\nunused = 1\nwidget.work()\n")
    result = try_it("bug.py", Flags(packages=["widget"], shrink=True), double.options(runs=1))
    assert result.recipe.with_suffix(".py").read_text() == "import widget\nwidget.work()\n"
    assert result.record.fixed_in == "1.1"


def test_a_script_without_a_bug_is_saved_with_a_placeholder_and_no_record(double):
    double.releases({"1.0": GOOD})
    double.write("bug.py", "import widget\nwidget.work()\n")
    result = try_it("bug.py", Flags(packages=["widget"]), double.options(runs=1))
    assert "PUT WHAT THE BUG PRINTS HERE" in result.recipe.read_text()
    assert not (double.folder / "results/bug/results.json").exists()

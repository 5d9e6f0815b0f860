from dataclasses import replace

import pytest
from support.tables import BOOM
from support.tables import did as outcome

from harness.base.model.observation import ObservedError
from harness.reports.parsing.outcomes import error_outcome
from harness.reports.parsing.script import read_script
from harness.reports.parsing.supplied_probe import SuppliedProbe
from harness.reports.reproduction import gate, no_claim

CODE = "# A bug in widget 1.0\n```python\nimport widget\nwidget.f()\n```\n"
PASTED_ERROR = f"```\n{BOOM}\n```\n"
NO_MODULE = ObservedError(type="ModuleNotFoundError", message="No module named 'rulers'", missing_module="rulers")
LACKS_MODULE = replace(error_outcome((NO_MODULE,), "probe"), lacks="a name")


def details_of(builder):
    return no_claim.gather_details(builder, {"widget 1.0": builder})


def lines_for_reporter(builder):
    lines = list(no_claim.detail_lines(builder, details_of(builder)))
    return [line.strip() for line in lines[lines.index("For the reporter:") + 1 :]]


def headline_of(builder):
    return no_claim.headline(builder, builder.ask(gate.read))


def test_a_reporter_who_gave_code_and_its_error_is_asked_for_neither(builder_of):
    assert lines_for_reporter(builder_of(CODE + PASTED_ERROR, {"widget.f()": "5"})) == [
        "We ran the code on Linux. With widget 1.0: `widget.f()` gave: 5",
        "Could you post your `pip freeze` and your Python version, "
        "and say whether any other step is needed to see the bug?",
    ]


def test_the_reporter_of_a_script_is_asked_for_its_output_and_not_for_a_script(builder_of, tmp_path):
    code = "import widget\nwidget.f()\n"
    (tmp_path / "bug.py").write_text(code)
    script = read_script(tmp_path / "bug.py")
    assert lines_for_reporter(builder_of(script.report, {code: ""}, script=script, packages=["widget"])) == [
        "We ran the code on Linux. With widget 1.0: The script gave: no output and no error",
        "Could you post the whole output that you get, your `pip freeze` and your Python version, "
        "and say whether any other step is needed to see the bug?",
    ]


def test_a_freeze_that_was_given_is_not_asked_for(builder_of, tmp_path):
    (tmp_path / "freeze.txt").write_text("widget==1.0\n")
    builder = builder_of(CODE + PASTED_ERROR, {"widget.f()": "5"}, freeze=str(tmp_path / "freeze.txt"))
    assert lines_for_reporter(builder)[1].startswith("Could you post your Python version, and say")


@pytest.mark.parametrize(
    ("result", "request_text"),
    [
        (LACKS_MODULE, "Could you say where the module `rulers` comes from?"),
        ("lacks a name", "Could you say where the missing name comes from?"),
        ("lacks a file", "Could you post the file that the code reads, or a small one that shows the bug too?"),
        ("lacks the network or a program", "Could you say which download, server or program the code needs?"),
    ],
)
def test_the_reporter_is_asked_for_what_the_code_lacked(builder_of, result, request_text):
    assert lines_for_reporter(builder_of(CODE + PASTED_ERROR, {"widget.f()": result}))[1] == request_text


def test_a_script_is_asked_for_where_only_the_prose_has_a_call(builder_of):
    builder = builder_of(f"# A bug in widget 1.0\nCalling `widget.f(1)` fails.\n{PASTED_ERROR}", {"widget.f(1)": "5"})
    assert lines_for_reporter(builder)[1].startswith("Could you post one script")


def test_the_reporter_is_asked_which_result_is_wrong_if_all_is_as_pasted(builder_of):
    builder = builder_of("# widget 1.0\n```pycon\n>>> import widget\n>>> widget.f()\n5\n```\n", {"widget.f()": "5"})
    assert lines_for_reporter(builder)[1].startswith("Could you say which result is the wrong one")


def test_a_hang_that_does_not_show_gets_advice_on_its_stacks(builder_of):
    builder = builder_of(CODE + "It hangs.", {"widget.f()": "5"})
    assert headline_of(builder) == "The hang did not show, so nothing is claimed."
    assert "py-spy dump" in lines_for_reporter(builder)[1]


def test_code_that_lacked_something_says_nothing_about_a_hang(builder_of):
    builder = builder_of(CODE + "It hangs.", {"widget.f()": "lacks a file"})
    assert headline_of(builder).startswith("The code lacked a file")


@pytest.mark.parametrize(("variant", "devices"), [("cuda-sim", "simulated GPUs"), ("cpu", "CPU and gloo")])
def test_the_ranks_and_what_they_ran_on_are_named(builder_of, variant, devices):
    report = CODE + "I run `torchrun --nproc_per_node 8 bug.py` on CUDA.\n" + PASTED_ERROR
    builder = builder_of(report, {"widget.f()": "5"}, variant=variant)
    lines = list(no_claim.detail_lines(builder, details_of(builder)))
    assert "The report has 8 ranks, and this ran with torchrun:2." in lines
    assert f"The runs used {devices}." in lines
    assert lines_for_reporter(builder)[0].startswith(f"We ran the code on Linux, using {devices}.")


def test_no_devices_or_ranks_are_named_if_nothing_ran(builder_of):
    builder = builder_of(CODE + "I run `torchrun --nproc_per_node 8 bug.py`.\n", {}, variant="cuda-sim")
    builder.table.start_results.clear()
    lines = list(no_claim.detail_lines(builder, details_of(builder)))
    assert "  widget 1.0: could not be run (nothing ran)" in lines
    assert not [line for line in lines if "simulated GPUs" in line or "8 ranks" in line]


def test_a_supplied_probe_gets_no_lines_for_the_reporter(builder_of):
    builder = builder_of(CODE, {"widget.g()": "5"}, probe=SuppliedProbe("mine.py", "import widget\nwidget.g()\n"))
    assert headline_of(builder) == "The probe does not fail on widget 1.0, so nothing is claimed."
    assert "For the reporter:" not in no_claim.detail_lines(builder, details_of(builder))


def test_a_check_that_fails_on_every_release_can_be_named_as_the_bug(builder_of):
    probe = SuppliedProbe("mine.py", "import widget\nassert widget.f()\n")
    builder = builder_of(CODE, {"assert widget.f()": "AssertionError: no"}, probe=probe)
    assert headline_of(builder).startswith("The probe's check fails, but no release was seen to pass it")
    assert details_of(builder).command == "repro try issue.md --probe mine.py --raises AssertionError"


@pytest.mark.parametrize(
    ("result", "command"),
    [
        (LACKS_MODULE, "repro try issue.md --pin PACKAGE"),
        (replace(outcome("OSError: 'rows.csv'"), lacks="a file"), "repro try issue.md --file PATH"),
        (replace(outcome("OSError: '/data/rows.csv'"), lacks="a file"), None),
        ("5", "repro try issue.md --freeze FILE"),
    ],
    ids=["a module", "a file beside the code", "a file elsewhere", "nothing"],
)
def test_the_next_command_supplies_what_the_code_lacked(builder_of, result, command):
    assert details_of(builder_of(CODE + PASTED_ERROR, {"widget.f()": result})).command == command


@pytest.mark.parametrize(
    ("text", "results", "why"),
    [
        (CODE + PASTED_ERROR, "5", f"The run on widget 1.0 did not show {BOOM}"),
        (
            CODE + PASTED_ERROR,
            "KeyError: 1",
            f"The run on widget 1.0 did not show {BOOM}; the code fails with `KeyError: 1`",
        ),
        (CODE, "lacks a file", "The code lacked a file (`OSError: no`)"),
        (CODE, "KeyError: 1", "The code fails with `KeyError: 1`, which the report does not show"),
        (
            CODE + PASTED_ERROR + "It works with widget 0.9.",
            BOOM,
            "widget 0.9, which the report calls good, does the same",
        ),
    ],
)
def test_the_headline_says_why_nothing_is_claimed(builder_of, text, results, why):
    assert headline_of(builder_of(text, {"widget.f()": results})) == f"{why}, so nothing is claimed."


def test_when_time_is_up_each_release_that_was_run_is_listed(builder_of):
    builder = builder_of(CODE, {"widget.f()": {"1.0": "5", "1.2": "6"}})
    builder.fill(builder.table.later[-1])
    lines = list(no_claim.results_so_far({"widget 1.0": builder}))
    assert lines == ["widget 1.0: `widget.f()` gave: 5", "  on 1.2: 6"]

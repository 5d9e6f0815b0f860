import pytest
from support.made_up import raised, returned, run

from harness.judge.remarks import collect_remarks, crashed_at_exit
from harness.recipes.symptom import Symptom

WITH_UNCAUGHT_ERROR = returned(strays=raised("KeyError", message="x").exceptions)


def test_a_remark_that_every_run_gives_is_made_once():
    runs = [run(WITH_UNCAUGHT_ERROR, result="clean")] * 3
    assert collect_remarks(runs) == ("uncaught, and not the symptom: KeyError: x",)


def test_a_failed_run_gives_no_remark():
    assert collect_remarks([run(WITH_UNCAUGHT_ERROR, result="failed", unserved=("hub: a/b",))]) == ()


def test_a_clean_run_of_a_prints_symptom_says_what_it_printed():
    assert collect_remarks([run(returned(stdout="4\n"), result="clean")], [Symptom(prints="5")]) == ("printed 4",)


@pytest.mark.parametrize(
    ("signals", "expected"), [(["SIGSEGV", "SIGSEGV"], True), (["SIGSEGV", None], False), (["SIGABRT"], False)]
)
def test_a_cell_crashed_at_exit_only_if_every_run_died_of_the_symptoms_signal(signals, expected):
    runs = [run(returned(exit_signal=signal), result="clean") for signal in signals]
    assert crashed_at_exit(runs, [Symptom(signal="SIGSEGV")]) is expected

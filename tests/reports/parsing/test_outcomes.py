import pytest
from support.made_up import returned, run

from harness.base.model.observation import ObservedError, Rank, Stack, Statement
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.outcomes import step_outcomes
from harness.reports.parsing.steps import Step

VALUE_ERROR = ObservedError(type="ValueError", message="too large")
IN_A_PACKAGE = '  File "/usr/lib/site-packages/widget/core.py", line 9, in f\n    raise ValueError\n'


def in_the_probe(line):
    return f'  File "/work/issue.py", line 1, in <module>\n    {line}\n'


def of_session(codes, *ranks, **details):
    return step_outcomes(Interpretation(tuple(map(Step, codes)), **details), run(*ranks))


def of_statement(code="f()", **observed):
    return of_session([code], returned(statements=(Statement(number=0, **observed),)))[0]


def of_program(kind, *ranks, **details):
    return step_outcomes(Interpretation((Step("f()"),), kind), run(*ranks, **details)).get(0)


@pytest.mark.parametrize(("code", "text"), [("f()", "None"), ("a = f()", "")])
def test_only_a_silent_expression_has_the_value_none(code, text):
    assert of_statement(code).text == text


@pytest.mark.parametrize(
    ("name", "traceback", "raised_by"),
    [
        ("ValueError", in_the_probe("f()") + IN_A_PACKAGE, "package"),
        ("ValueError", in_the_probe("int('x')"), "probe"),
        ("ValueError", in_the_probe("raise ValueError('x')"), "check"),
        ("ValueError", in_the_probe("assert f()") + IN_A_PACKAGE, "package"),
        ("AssertionError", in_the_probe("testing.assert_equal(f(), 1)") + IN_A_PACKAGE, "check"),
        ("Failed", in_the_probe("with pytest.raises(KeyError):") + IN_A_PACKAGE, "check"),
    ],
)
def test_the_traceback_says_who_raised_an_error(name, traceback, raised_by):
    assert of_statement(error=ObservedError(type=name, message="x"), traceback=traceback).raised_by == raised_by


@pytest.mark.parametrize("line", ["assert False", "self.fail('see above')", "raise"])
def test_a_line_that_always_fails_gives_no_error(line):
    outcome = of_statement(error=ObservedError(type="AssertionError", message=""), traceback=in_the_probe(line))
    assert (outcome.error, outcome.fails_on_purpose) == (None, True)


def test_an_exit_with_status_zero_is_no_error():
    assert not of_statement(error=ObservedError(type="SystemExit", message="0")).fails


def test_a_failing_import_misses_a_name():
    assert of_statement(error=VALUE_ERROR, traceback=in_the_probe("from widget import f")).lacks == "a name"


def test_warnings_are_read_from_stderr():
    outcome = of_statement(printed="5\n", stderr="/work/issue.py:1: UserWarning: too old\n")
    assert outcome.describe() == "5\nUserWarning: too old"


@pytest.mark.parametrize(
    ("name", "message", "missing"),
    [
        ("FileNotFoundError", "[Errno 2] No such file or directory: 'a.csv'", "a file"),
        ("ValueError", "Unable to find '/data/train.json'", "a file"),
        ("OSError", "Network is unreachable", "the network or a program"),
        ("ConnectionError", "connection to port 5432 refused", "the network or a program"),
        ("FileNotFoundError", "No such file or directory: '/usr/lib/site-packages/widget/a.json'", None),
        ("ValueError", "could not find a constructor", None),
    ],
)
def test_a_statement_misses_what_the_statement_that_made_its_input_missed(name, message, missing):
    statements = (Statement(number=0, error=ObservedError(type=name, message=message)), Statement(number=1))
    by_position = of_session(["table = widget.load()", "table.size()"], returned(statements=statements))
    assert [outcome.lacks for outcome in by_position.values()] == [missing, missing]


def test_a_variable_that_is_assigned_again_misses_nothing():
    error = ObservedError(type="FileNotFoundError", message="No such file: 'a.csv'")
    statements = (Statement(number=0, error=error), Statement(number=1), Statement(number=2))
    by_position = of_session(["table = load()", "table = []", "len(table)"], returned(statements=statements))
    assert [outcome.lacks for outcome in by_position.values()] == ["a file", None, None]


def test_a_session_whose_setup_fails_has_no_outcomes():
    rank = returned(statements=(Statement(number=0, error=VALUE_ERROR), Statement(number=1)))
    assert of_session(["set_up()", "f()"], rank, setup_step_count=1) == {}


def test_an_error_on_any_rank_is_the_statements_outcome():
    passing = returned(statements=(Statement(number=0, printed="5"),))
    failing = returned(rank=1, statements=(Statement(number=0, error=VALUE_ERROR),))
    assert of_session(["f()"], passing, failing)[0].text == "ValueError: too large"


def test_an_uncaught_error_in_a_thread_is_attributed_to_the_last_statement():
    rank = returned(statements=(Statement(number=0), Statement(number=1)), strays=(VALUE_ERROR,))
    assert [outcome.kind for outcome in of_session(["f()", "g()"], rank).values()] == ["value", "error"]


@pytest.mark.parametrize(
    ("stack", "raised_by"), [(IN_A_PACKAGE, "package"), (in_the_probe("input()"), "probe")], ids=["package", "probe"]
)
def test_the_stack_says_where_a_statement_hangs(stack, raised_by):
    rank = Rank(rank=0, outcome="running", statements=(Statement(number=0, ended=False),), stacks=(Stack(text=stack),))
    outcome = of_session(["f()"], rank)[0]
    assert (outcome.describe(), outcome.raised_by) == ("does not end", raised_by)


def test_a_script_has_the_outcome_of_the_rank_that_failed():
    crashed = Rank(rank=1, outcome="signalled", signal="SIGSEGV")
    assert of_program("script", returned(), crashed).describe() == "dies of SIGSEGV"


def test_a_script_that_is_still_importing_at_the_timeout_has_no_outcome():
    assert of_program("script", Rank(rank=0, outcome="running", stacks=(Stack(text="", importing=True),))) is None


def test_a_script_that_hits_a_limit_has_no_outcome():
    assert of_program("script", returned(), limit="memory") is None


@pytest.mark.parametrize(("status", "kind"), [(0, "value"), (1, "error")])
def test_an_uncaught_error_in_a_command_counts_only_if_the_command_fails(status, kind):
    assert of_program("shell", Rank(rank=0, outcome="exited", status=status, strays=(VALUE_ERROR,))).kind == kind


def test_a_command_that_does_not_know_an_option_misses_a_name():
    rank = Rank(rank=0, outcome="exited", status=2, stdout="error: no such option: --fast")
    assert of_program("shell", rank).lacks == "a name"

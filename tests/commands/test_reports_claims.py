"""From the text of a report to what `try` claims. Cells are run by the test double."""

import pytest

from harness.commands.try_it import try_it
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.flags import Flags

SCRIPT = "```python\nimport widget\nprint(widget.total())\n```\n"
ERROR = "```\nOverflowError: the basket is full\n```\n"
OVERFLOWS = "def total(): raise OverflowError('the basket is full')\n"


def returning(value, name="total"):
    return f"def {name}(*given): return {value}\n"


def session(*lines):
    return "\n".join(["```pycon", ">>> import widget", *lines, "```", ""])


def answer(double, text, **flags):
    return try_it(str(double.write("issue.md", text)), Flags(**flags), double.options(runs=1))


def claim(double, text):
    result = answer(double, text)
    return result.state, result.record.fixed_in or result.record.changed_in


def test_a_wrong_value_stays_open_when_only_the_warning_next_to_it_goes(double):
    warns = "import warnings\ndef total():\n    warnings.warn('prices will be net', UserWarning)\n    return 12\n"
    double.releases({"2.0": warns, "2.1": returning(12)})
    pasted = session(">>> widget.total()", "shop.py:4: UserWarning: prices will be net", "12")
    assert claim(double, f"# widget 2.0 forgets the tax\n{pasted}It should return `14`.\n") == ("open", None)


def test_a_rounding_error_is_fixed_by_the_release_that_gives_the_expected_digits(double):
    double.releases({"2.0": returning("3.3000000000000003"), "2.1": returning("3.3")})
    pasted = session(">>> widget.total()", "3.3000000000000003")
    assert claim(double, f"# Stray digits in widget 2.0\n{pasted}It should return `3.3`.\n") == ("fixed", "2.1")


def test_an_earlier_change_in_another_statement_does_not_hide_the_fix(double):
    double.releases(
        {
            "2.0": returning("'Basket(3)'", "label") + returning(12),
            "2.1": returning("'Basket(3, paid=False)'", "label") + returning(12),
            "2.2": returning("'Basket(3, paid=False)'", "label") + returning(14),
        }
    )
    pasted = session(">>> widget.label()", "'Basket(3)'", ">>> widget.total()", "12")
    assert claim(double, f"# widget 2.0 forgets the tax\n{pasted}It should return `14`.\n") == ("fixed", "2.2")


@pytest.mark.parametrize(("objection", "state"), [("very slow", "unchanged"), ("very odd", "open")])
def test_a_pasted_value_is_not_the_bug_if_the_report_is_about_speed(double, objection, state):
    double.releases({"2.0": returning(12), "2.1": returning(12)})
    pasted = session(">>> widget.total()", "12")
    text = f"# Adding up in widget 2.0\n{pasted}It is {objection}. I expected something better.\n"
    assert claim(double, text) == (state, None)


def test_a_request_for_a_feature_is_not_changed_by_a_refusal_in_other_words(double):
    refuses = "def total(): raise NotImplementedError('cannot add up {}')\n"
    double.releases({"2.0": refuses.format("vouchers"), "2.1": refuses.format("gift cards")})
    assert claim(double, f"# Add up vouchers too\nA nice addition to widget 2.0:\n{SCRIPT}") == ("not-shown", None)


def test_a_result_that_differs_only_in_the_subjects_version_has_not_changed(double):
    double.releases({version: returning(repr(f"12 EUR, by widget {version}")) for version in ("2.0", "2.1")})
    assert claim(double, f"# An odd receipt from widget 2.0\n{SCRIPT}") == ("not-shown", None)


def test_an_error_that_the_prose_asks_for_is_the_fix(double):
    double.releases({"2.0": returning(12), "2.1": OVERFLOWS})
    text = f"# widget 2.0 has no limit\n{SCRIPT}I expected an OverflowError from that.\n"
    assert claim(double, text) == ("fixed", "2.1")


def test_an_error_that_a_comment_in_the_code_asks_for_is_the_fix(double):
    double.releases({"2.0": "def add(count): pass\n", "2.1": "def add(count): raise ValueError('too few')\n"})
    code = "```python\nimport widget\nwidget.add(-2)  # should probably raise an exception\n```\n"
    assert claim(double, f"# widget 2.0 sells less than nothing\n{code}") == ("fixed", "2.1")


def test_a_block_that_is_introduced_as_a_working_example_shows_the_bug(double):
    double.releases({"2.0": OVERFLOWS, "2.1": returning(12)})
    imports = "```python\nimport widget\n```\n"
    call = "```python\nwidget.total()\n```\n"
    text = f"# widget 2.0 stops\nFirst:\n{imports}My smallest working example:\n{call}{ERROR}"
    assert claim(double, text) == ("fixed", "2.1")


def test_a_bug_that_was_seen_on_the_main_branch_is_found_in_the_release_before(double):
    double.releases({"2.0": returning(12), "2.1": OVERFLOWS, "2.2": returning(12), "2.3": returning(12)})
    record = answer(double, f"# It stops\nI built widget 2.2 from the main branch.\n{SCRIPT}{ERROR}").record
    assert (record.introduced_in, record.fixed_in) == ("2.1", "2.2")


def test_a_value_in_a_comment_of_the_code_is_a_regression_if_it_came_with_an_upgrade(double):
    double.releases({"2.0": returning([3, 9]), "2.1": returning([9]), "2.2": returning([9])})
    code = "```python\nimport widget\nprint(widget.total())  # here I get [9]\n```\n"
    result = answer(double, f"# An item is lost after upgrading to widget 2.1\n{code}")
    assert (result.state, result.record.introduced_in) == ("open", "2.1")


def test_of_two_sessions_the_one_without_a_result_can_be_the_bug(double):
    double.releases({"2.0": returning(12), "2.1": returning(None), "2.2": returning(None)})
    good = session(">>> widget.total()", "12")
    bad = session(">>> widget.total()", ">>> ")
    result = answer(double, f"# No sum\nWith widget 2.0 it works:\n{good}\nWith widget 2.1 there is no answer:\n{bad}")
    assert (result.state, result.record.introduced_in) == ("open", "2.1")


def test_a_table_under_the_headings_of_an_issue_form_is_the_wrong_result(double):
    table = "item   price\npears      9\nfigs       3"
    double.releases({"2.0": returning(repr(table)), "2.1": returning(repr(table))})
    text = (
        f"# Rows in an odd order\n### Steps\n{SCRIPT}### What happens\n```\n{table}\n```\n"
        "### What should happen\nThe cheapest row is at the top.\n"
        "### Environment\n<details>\n\npython  : 3.12.1\nwidget  : 2.0\nscipy   : None\n\n</details>\n"
    )
    assert claim(double, text) == ("open", None)


def test_a_traceback_above_the_script_and_a_fragment_below_it_do_not_hide_the_fix(double):
    double.releases({"2.0": OVERFLOWS, "2.1": returning(12)})
    traceback = 'Traceback (most recent call last):\n  File "till.py", line 2\nOverflowError: the basket is full\n'
    fragment = "```python\nexcept OverflowError:\n    pass\n```\n"
    text = f"# widget 2.0 stops\n```python\n{traceback}```\nThe code:\n{SCRIPT}I get by with:\n{fragment}"
    assert claim(double, text) == ("fixed", "2.1")


def test_a_maintainers_advice_in_a_copied_thread_is_not_the_bug(double):
    double.releases({"2.0": returning(12), "2.1": returning(12)})
    advice = session(">>> widget.total('gross')", "12")
    text = (
        "# The tax is left out\nIn widget 2.0, `widget.total(tax=True)` should include it.\n\n"
        f"A maintainer commented:\nThat argument does not exist. Use this instead:\n{advice}"
    )
    assert claim(double, text) == ("not-shown", None)


def test_the_same_mapping_in_another_order_is_not_where_a_bug_began(double):
    double.releases({"2.0": returning({"net": 10, "tax": 2}), "2.1": returning({"tax": 2, "net": 10})})
    double.recipe("import widget\nprint(widget.total())\n", symptom={"prints": "{'tax': 2, 'net': 10}"})
    record = double.matrix().record
    assert double.verdicts()["2.1"] == "reproduced"
    assert record.introduced_in is None


def test_a_model_is_not_asked_if_the_reports_own_code_shows_the_bug(double, chat):
    double.releases({"2.0": OVERFLOWS, "2.1": returning(12)})
    chat.replies = ["```python\nimport widget\nassert widget.total() == 12\n```"]
    record = answer(double, f"# widget 2.0 stops\n{SCRIPT}{ERROR}", model="tiny").record
    assert (record.fixed_in, record.written_by) == ("2.1", None)
    assert chat.questions == []


def test_a_models_check_that_no_release_passes_is_not_used(double, chat):
    double.releases({"2.0": returning(12), "2.1": returning(14)})
    chat.replies = ["```python\nimport widget\nassert widget.total() == 500\n```"]
    with pytest.raises(Declined, match="it has no code"):
        answer(double, "# widget 2.0 forgets the tax\nMy sums come out too low.\n", model="tiny")
    assert len(chat.questions) == 3


def test_an_excerpt_with_gaps_is_declined(double):
    double.releases({"2.0": OVERFLOWS})
    excerpt = (
        "    ...\n    @rule\n    def is_not_empty(basket)\n        if not basket.items:   <-- this line\n    ...\n"
    )
    with pytest.raises(Declined, match="line 3 of block 1 of the report has a syntax error"):
        answer(double, f"# widget 2.0 refuses all baskets\nOur class is private. Roughly:\n```python\n{excerpt}```\n")

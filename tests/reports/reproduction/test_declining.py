import pytest

from harness.reports.parsing.declined import Declined
from harness.reports.reproduction.declining import decline_if_nothing_ran, runnable_interpretations


def report(code):
    return f"# A bug in widget 1.0\n```python\nimport widget\n{code}\n```\n"


def test_code_that_needs_a_gpu_is_declined(context_of):
    with pytest.raises(Declined, match="its code needs a GPU"):
        runnable_interpretations(context_of(report("widget.f().cuda()")))


def test_a_fragment_is_declined_with_the_name_that_it_lacks(builder_of):
    builder = builder_of(report("widget.f(orders)"), {"widget.f(orders)": "lacks a name"})
    with pytest.raises(Declined, match="uses `orders` without defining it"):
        decline_if_nothing_ran(builder)


def test_a_fragment_is_not_declined_if_another_statement_shows_something(builder_of):
    builder = builder_of(
        report("widget.f(orders)\nwidget.g()"), {"widget.f(orders)": "lacks a name", "widget.g()": "5"}
    )
    assert decline_if_nothing_ran(builder) is None


def test_a_block_with_a_syntax_error_is_declined(builder_of):
    with pytest.raises(Declined, match="line 2 of block 1 of the report has a syntax error"):
        decline_if_nothing_ran(builder_of(report("widget.f()."), {}))


def test_a_call_in_prose_that_shows_nothing_is_no_code(builder_of):
    with pytest.raises(Declined, match="it has no code"):
        decline_if_nothing_ran(builder_of("# A bug in widget 1.0\nCalling `widget.f(1)` is odd.\n", {}))

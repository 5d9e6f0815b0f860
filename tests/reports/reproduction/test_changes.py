from support.tables import BOOM

from harness.reports.reproduction import gate
from harness.reports.reproduction.changes import quote_changes, shortest_program_showing

LONG_OUTPUT = "\n".join(f"line {number}" for number in range(8))


def report(*blocks):
    return "# A bug in widget 1.0\n" + "".join(f"```python\n{block}\n```\n" for block in blocks)


def changing(old, new):
    return {"1.0": old, "1.1": new, "1.2": new}


def quoted(builder):
    changes = quote_changes(builder, builder.ask(gate.read).change)
    return [(change.statement, change.old.outcome, change.new.outcome) for change in changes]


def test_a_statement_that_is_repeated_is_quoted_once(builder_of):
    builder = builder_of(report("import widget\nwidget.f()\nwidget.f()"), {"widget.f()": changing("5", BOOM)})
    assert quoted(builder) == [("widget.f()", "5", BOOM)]


def test_of_a_long_output_only_the_lines_that_differ_are_quoted(builder_of):
    outcomes = {"widget.f()": changing(LONG_OUTPUT, f"{LONG_OUTPUT}\na new line")}
    assert quoted(builder_of(report("import widget\nwidget.f()"), outcomes)) == [
        ("widget.f()", "(none of those lines)", "a new line")
    ]


def test_an_earlier_block_is_left_out_of_the_program_if_the_change_shows_without_it(builder_of):
    builder = builder_of(report("import widget\nwidget.g()", "widget.f()"), {"widget.f()": changing("5", "6")})
    assert (
        shortest_program_showing(builder, builder.ask(gate.read).change).draft.probe == b"import widget\nwidget.f()\n"
    )


def test_an_earlier_block_is_kept_if_the_change_needs_it(builder_of):
    def needs_g(program):
        return changing("5", "6") if "widget.g()" in program.interpretation.source else "0"

    builder = builder_of(report("import widget\nwidget.g()", "widget.f()"), {"widget.f()": needs_g})
    draft = shortest_program_showing(builder, builder.ask(gate.read).change).draft
    assert draft.probe == b"import widget\nwidget.g()\nwidget.f()\n"

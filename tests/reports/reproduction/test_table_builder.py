from packaging.version import Version

from harness.reports.reproduction.table_builder import TableBuilder

CODE = "# A bug in widget 1.0\n```python\nimport widget\nwidget.f()\n```\n"


def test_the_constructor_makes_no_run(context_of):
    context = context_of(CODE)
    builder = TableBuilder(context, None, [context.program(context.interpretations[0])], Version("1.0"))
    assert builder.table.columns == {}


def test_the_table_begins_with_its_rows_the_later_releases_and_one_column(builder_of):
    table = builder_of(CODE, {"widget.f()": "5"}).table
    assert [row.code for row in table.rows] == ["import widget", "widget.f()"]
    assert table.later == (Version("1.1"), Version("1.2"))
    assert list(table.columns) == [Version("1.0")]
    assert table.result(1).outcome.text == "5"


def test_a_regression_is_compared_with_the_minor_release_before(builder_of):
    assert builder_of(CODE, {}).table.before is None
    assert builder_of(CODE + "This is a regression.", {}).table.before == Version("0.9")

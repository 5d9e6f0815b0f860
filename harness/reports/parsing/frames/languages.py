"""A language that the subject runs, such as SQL for a database: each statement is handed to its usual entry point."""

import re
from collections.abc import Iterator

from harness.reports.parsing.blocks import Block
from harness.reports.parsing.cue_words import label_of
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.steps import Step

# For each subject: the names of its language in a fence, and the call that its own tutorial begins with.
_RUNNERS = {
    "duckdb": (("sql",), "duckdb.sql({})"),
    "jinja2": (("jinja", "jinja2"), "jinja2.Template({}).render()"),
    "markdown": (("markdown", "md"), "markdown.markdown({})"),
    "mistune": (("markdown", "md"), "mistune.markdown({})"),
    "pyyaml": (("yaml", "yml"), "yaml.safe_load({})"),
    "sqlglot": (("sql",), "sqlglot.transpile({})"),
    "sqlparse": (("sql",), "sqlparse.format({}, reindent=True)"),
    "tomlkit": (("toml",), "tomlkit.dumps(tomlkit.parse({}))"),
}
# A statement, after a client's prompt if it has one. It ends at a semicolon, at a result's table, or with the block.
_SQL = re.compile(
    r"(?ims)^(?:D |\w+=?[>#] )?((?:select|with|create|insert|update|delete|drop|alter|from|pivot|set|explain|describe"
    r"|pragma|copy|call|begin|commit|prepare|execute|values)\s.{0,8000}?)(?:;[ \t]*(?:--[^\n]*)?$|(?=^\u250c)|\Z)"
)


def _statements(block: Block, languages: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yield each statement, and what is pasted below it."""
    if "sql" not in languages:
        yield from [(block.text, "")] if block.language in languages else []
    elif block.language == "sql" or (not block.language and _SQL.match(block.text) and " import " not in block.text):
        _, *parts = _SQL.split(block.text[:50_000])
        for code, below in zip(parts[::2], parts[1::2], strict=True):
            yield re.sub(r"(?m)^ *[>\u00b7\u2023] ", "", code).strip(), re.sub(r"(?m)^--.*", "", below).strip("\n")


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    languages, call = _RUNNERS.get(subject, ((), ""))
    module = call.partition(".")[0]
    if not call or any(
        module in one.imports or f"{module}." in one.source for one in interpretations if not one.is_shell
    ):
        return interpretations
    blocks = (one for one in parsed.blocks if one.number and one.post in parsed.first_posts)
    steps = [
        Step(call.format(repr(code)), "typed", block, below)
        for block in blocks
        if label_of(block.lead) != "wished"
        for code, below in _statements(block, languages)
    ]
    return [Interpretation((Step(f"import {module}"), *steps))] if steps else interpretations

"""Other languages, such as SQL for a database: pass each statement to the subject's usual entry point."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.reports.parsing.blocks import Block
from harness.reports.parsing.cue_words import label_of
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.steps import Step


class _EntryPoint(NamedTuple):
    languages: tuple[str, ...]
    """The names of the subject's language in a fence."""
    call: str
    """The call that the subject's tutorial begins with. `{}` stands for the statement."""


_ENTRY_POINTS = {
    "duckdb": _EntryPoint(("sql",), "duckdb.sql({})"),
    "jinja2": _EntryPoint(("jinja", "jinja2"), "jinja2.Template({}).render()"),
    "markdown": _EntryPoint(("markdown", "md"), "markdown.markdown({})"),
    "mistune": _EntryPoint(("markdown", "md"), "mistune.markdown({})"),
    "pyyaml": _EntryPoint(("yaml", "yml"), "yaml.safe_load({})"),
    "sqlglot": _EntryPoint(("sql",), "sqlglot.transpile({})"),
    "sqlparse": _EntryPoint(("sql",), "sqlparse.format({}, reindent=True)"),
    "tomlkit": _EntryPoint(("toml",), "tomlkit.dumps(tomlkit.parse({}))"),
}
# A statement, after a prompt such as "D " or "db=# " if it has one. It ends at a semicolon, at the top border of a
# result table, or with the block.
_SQL_STATEMENT = re.compile(
    r"(?ims)^(?:D |\w+=?[>#] )?((?:select|with|create|insert|update|delete|drop|alter|from|pivot|set|explain|describe"
    r"|pragma|copy|call|begin|commit|prepare|execute|values)\s.{0,8000}?)(?:;[ \t]*(?:--[^\n]*)?$|(?=^\u250c)|\Z)"
)
_SQL_CONTINUATION_PROMPT = re.compile(r"(?m)^ *[>\u00b7\u2023] ")
_SQL_COMMENT_LINE = re.compile(r"(?m)^--.*")
_MAX_SQL_LENGTH = 50_000


def _is_sql(block: Block) -> bool:
    if block.language:
        return block.language == "sql"
    # Python's `from x import y` also begins with an SQL keyword.
    return bool(_SQL_STATEMENT.match(block.text)) and " import " not in block.text


def _statements_in(block: Block, languages: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yield each statement with the output below it. In a language other than SQL, the block is one statement."""
    if "sql" not in languages:
        if block.language in languages:
            yield block.text, ""
    elif _is_sql(block):
        _, *parts = _SQL_STATEMENT.split(block.text[:_MAX_SQL_LENGTH])
        for statement, output in zip(parts[::2], parts[1::2], strict=True):
            yield _SQL_CONTINUATION_PROMPT.sub("", statement).strip(), _SQL_COMMENT_LINE.sub("", output).strip("\n")


def _uses_module(interpretation: Interpretation, module: str) -> bool:
    if interpretation.is_shell:
        return False
    return module in interpretation.imports or f"{module}." in interpretation.source


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    if subject not in _ENTRY_POINTS:
        return interpretations
    languages, call = _ENTRY_POINTS[subject]
    module = call.partition(".")[0]
    if any(_uses_module(interpretation, module) for interpretation in interpretations):
        return interpretations
    steps = []
    for block in parsed.blocks:
        if block.is_fenced and parsed.is_in_main_post(block) and label_of(block.lead) != "expected":
            for statement, output in _statements_in(block, languages):
                steps.append(Step(call.format(repr(statement)), "typed", block, result=output))
    if not steps:
        return interpretations
    return [Interpretation((Step(f"import {module}"), *steps))]

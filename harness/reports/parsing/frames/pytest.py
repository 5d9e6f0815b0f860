"""pytest: the report's tests as files, run with its options, and judged by what pytest prints."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness.recipes.syntax.statements import dedented, tree_of
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.shell import words_of
from harness.reports.parsing.steps import Step

from .files import commands_for, first_name, given_files, python_texts, unnamed_blocks

_TEST = re.compile(r"(?m)^\s*(async )?def test")
_PLUGINS = {"asyncio": "pytest-asyncio", "django_db": "pytest-django", "anyio": "anyio", "timeout": "pytest-timeout"}
_OPTIONS = {"-n": "pytest-xdist", "--cov": "pytest-cov", "--timeout": "pytest-timeout"}


def _quoted_tests(parsed: ParsedReport) -> Iterator[str]:
    """Yield a failure in pytest's output quotes its test, up to the line that is marked with `>`."""
    for block in unnamed_blocks(parsed):
        for quoted in re.findall(r"(?m)^ +def test\w*\(\):\n(?: .*\n){0,40}?> .*", block.text)[:3]:
            if tree_of(code := dedented(quoted.replace("\n>", "\n ").split("\n"))):
                yield code + "\n"


def _runs_here(command: Step, files: dict[str, str]) -> bool:
    paths = [word.partition("::")[0] for word in words_of(command.code) if re.search(r"\.py\b|/", word)]
    return all(any(name.startswith(path.removeprefix("./")) for name in files) for path in paths if path[:1] != "-")


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    files, texts = given_files(parsed), list(python_texts(parsed))
    tests = [text for text in texts if _TEST.search(text)]
    is_subject = subject.startswith("pytest")
    if not is_subject and not any(
        re.search(r"\bpytest\.(fixture|mark)|def test\w*\((?!self|\))", one) for one in tests
    ):
        return interpretations
    hooks = [text for text in texts if re.search(r"(?m)^def pytest_", text) and text not in tests]
    if hooks:
        files.setdefault("conftest.py", hooks[0])
    if not any(map(_TEST.search, files.values())):
        for text in (tests or list(_quoted_tests(parsed)))[:1]:
            lacks_import = "pytest." in text and "import pytest" not in text
            name = first_name(parsed, r"test\w*\.py", "test_report.py")
            files[name] = "import pytest\n" * lacks_import + text
    if not any(map(_TEST.search, files.values())):
        return interpretations
    commands = [one for one in commands_for(parsed, r"py\.?test") if _runs_here(one, files)]
    commands = [replace(one, code=one.code.replace("py.test", "pytest", 1)) for one in commands]
    unusual = [name for name in files if _TEST.search(files[name]) and not re.search(r"(^|/)test_|_test\.py", name)]
    # Each release warns of something new, and that is no change unless the report is about warnings.
    quiet = [] if "warn" in parsed.own_text.lower() else ["-W", "ignore"]
    steps = tuple(commands) or (Step(" ".join(["pytest", *quiet, *unusual]), "shown"),)
    code, words = "\n".join(files.values()), [word for one in steps for word in words_of(one.code)]
    tools = [plugin for mark, plugin in _PLUGINS.items() if f"mark.{mark}" in code]
    tools += [plugin for option, plugin in _OPTIONS.items() if any(word.startswith(option) for word in words)]
    own = Interpretation(steps, "shell", files=files, tools=("pytest", *tools))
    return [own] if is_subject else [*interpretations, own]

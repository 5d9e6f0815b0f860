"""pytest: write the report's tests to files, run them with the report's options, and judge what pytest prints."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from harness.recipes.syntax.statements import dedented, tree_of
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.shell import split_command
from harness.reports.parsing.steps import Step

from .files import commands_for, mentioned_file_name, report_files, unnamed_python

_DEFINES_TEST = re.compile(r"(?m)^\s*(async )?def test")
_DEFINES_HOOK = re.compile(r"(?m)^def pytest_")
# Fixtures and marks, which a plain call of the test cannot provide.
_NEEDS_PYTEST = re.compile(r"\bpytest\.(fixture|mark)|def test\w*\((?!self|\))")
# In its output, pytest quotes a failing test up to the line that it marks with `>`.
_QUOTED_TEST = re.compile(r"(?m)^ +def test\w*\(\):\n(?: .*\n){0,40}?> .*")
_MAX_QUOTED_TESTS = 3
_COLLECTED_BY_DEFAULT = re.compile(r"(^|/)test_|_test\.py")
_PLUGINS_BY_MARK = {
    "asyncio": "pytest-asyncio",
    "django_db": "pytest-django",
    "anyio": "anyio",
    "timeout": "pytest-timeout",
}
_PLUGINS_BY_OPTION = {"-n": "pytest-xdist", "--cov": "pytest-cov", "--timeout": "pytest-timeout"}


def _tests_quoted_in_output(parsed: ParsedReport) -> Iterator[str]:
    for block in parsed.unnamed_blocks:
        for quoted in _QUOTED_TEST.findall(block.text)[:_MAX_QUOTED_TESTS]:
            code = dedented(quoted.replace("\n>", "\n ").split("\n"))
            if tree_of(code):
                yield code + "\n"


def _test_files(files: Mapping[str, str]) -> list[str]:
    return [name for name, text in files.items() if _DEFINES_TEST.search(text)]


def _project_files(parsed: ParsedReport, codes: Sequence[str], tests: Sequence[str]) -> dict[str, str]:
    """Return the report's files, with a conftest.py and a test file from its unnamed code if it names none."""
    files = report_files(parsed)
    hooks = [code for code in codes if _DEFINES_HOOK.search(code) and code not in tests]
    if hooks:
        files.setdefault("conftest.py", hooks[0])
    if _test_files(files):
        return files
    candidates = tests or list(_tests_quoted_in_output(parsed))
    if candidates:
        test = candidates[0]
        if "pytest." in test and "import pytest" not in test:
            test = "import pytest\n" + test
        files[mentioned_file_name(parsed, r"test\w*\.py", default="test_report.py")] = test
    return files


def _names_only_these_files(command: Step, file_names: Collection[str]) -> bool:
    for word in split_command(command.code):
        is_path = re.search(r"\.py\b|/", word) and not word.startswith("-")
        path = word.partition("::")[0].removeprefix("./")
        if is_path and not any(name.startswith(path) for name in file_names):
            return False
    return True


def _default_command(parsed: ParsedReport, files: Mapping[str, str]) -> Step:
    words = ["pytest"]
    # Each release has new warnings. They do not count as a change, unless the report is about warnings.
    if "warn" not in parsed.main_text.lower():
        words += ["-W", "ignore"]
    words += [name for name in _test_files(files) if not _COLLECTED_BY_DEFAULT.search(name)]
    return Step(" ".join(words), "shown")


def _pytest_commands(parsed: ParsedReport, files: Mapping[str, str]) -> list[Step]:
    """Return those of the report's pytest commands that can run on these files, or else a default command."""
    commands = [
        replace(command, code=command.code.replace("py.test", "pytest", 1))
        for command in commands_for(parsed, r"py\.?test")
        if _names_only_these_files(command, files)
    ]
    return commands or [_default_command(parsed, files)]


def _needed_plugins(files: Mapping[str, str], commands: Sequence[Step]) -> list[str]:
    code = "\n".join(files.values())
    words = [word for command in commands for word in split_command(command.code)]
    plugins = [plugin for mark, plugin in _PLUGINS_BY_MARK.items() if f"mark.{mark}" in code]
    for option, plugin in _PLUGINS_BY_OPTION.items():
        if any(word.startswith(option) for word in words):
            plugins.append(plugin)
    return plugins


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    codes = list(unnamed_python(parsed))
    tests = [code for code in codes if _DEFINES_TEST.search(code)]
    is_about_pytest = subject.startswith("pytest")
    if not is_about_pytest and not any(map(_NEEDS_PYTEST.search, tests)):
        return interpretations
    files = _project_files(parsed, codes=codes, tests=tests)
    if not _test_files(files):
        return interpretations
    commands = _pytest_commands(parsed, files)
    tools = ("pytest", *_needed_plugins(files, commands))
    pytest_run = Interpretation(tuple(commands), "shell", files=files, tools=tools)
    if is_about_pytest:
        return [pytest_run]
    return [*interpretations, pytest_run]

"""Search a thousand commits of a pure-Python package, compared with `git bisect run` with pip and no isolation."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from .bench import BenchmarkContext, Row, Timed, ratio_row, seconds_row, timed

COMMITS = 1000
FIRST_BAD_COMMIT = 617
_PYPROJECT = '[build-system]\nrequires = ["setuptools"]\n[project]\nname = "repro-benchmark-widget"\nversion = "1.0"\n'


def _fast_import_stream() -> Iterator[str]:
    for number in range(COMMITS + 1):
        body = "raise ValueError" if number >= FIRST_BAD_COMMIT else "pass"
        committed = int(time.time()) - COMMITS + number
        yield f"commit refs/heads/main\ncommitter A <a@example.invalid> {committed} +0000\n"
        yield f"data <<END\nChange number {number}\nEND\n"
        files = {"pyproject.toml": _PYPROJECT, "widget.py": f"# {number}\ndef work(): {body}\n"}
        for name, text in files.items():
            yield f"M 644 inline {name}\ndata <<END\n{text}END\n"


def _create_repository(repository: Path) -> None:
    timed(["git", "init", "-q", "-b", "main", repository])
    history = "".join(_fast_import_stream())
    subprocess.run(["git", "fast-import", "--quiet"], input=history, text=True, cwd=repository, check=True)
    timed(["git", "reset", "-q", "--hard"], repository)


def _time_git_bisect(context: BenchmarkContext, repository: Path) -> Timed:
    python = context.folder / "plain/bin/python"
    timed([sys.executable, "-m", "venv", context.folder / "plain"])
    install = f"{python} -m pip install -q --disable-pip-version-check --force-reinstall --no-deps . || exit 125"
    timed(["sh", "-c", install], repository)
    timed(["git", "bisect", "start", "main", f"main~{COMMITS}"], repository)
    test_commit = f"git clean -qfdx; {install}; {python} ../history.py"
    search = timed(["git", "bisect", "run", "sh", "-c", test_commit], repository)
    timed(["sh", "-c", "git bisect reset && git clean -qfdx"], repository)
    return search


def measure(context: BenchmarkContext) -> Iterator[Row]:
    repository = context.folder / "repository"
    _create_repository(repository)
    keys = {"matrix": {"repro-benchmark-widget": "*"}, "symptom": {"raises": "ValueError"}}
    recipe = context.write_recipe("history", "import widget\nwidget.work()\n", **keys)

    def time_check_after_edit(comment: str) -> float:
        (repository / "widget.py").write_text(f"def work(): pass  # {comment}\n")
        return context.repro("check", recipe, repository).seconds

    theirs = _time_git_bisect(context, repository)
    yield seconds_row(f"{COMMITS} commits, git bisect run with pip install", theirs.seconds)
    for engine in context.engines():
        shutil.rmtree(context.results / "history", ignore_errors=True)
        shutil.rmtree(context.folder / "cache/built", ignore_errors=True)
        # This prepares the base image and setuptools. pip also had those before it was timed.
        time_check_after_edit("warm up")
        ours = context.repro("bisect", recipe, "--commits", repository, "--good", f"main~{COMMITS}", "--bad", "main")
        if any(f"Change number {FIRST_BAD_COMMIT}" not in search.output for search in (ours, theirs)):
            sys.exit(f"the culprit was not found:\n{ours.output}\n{theirs.output}")
        yield seconds_row(f"  {engine}: bisect --commits", ours.seconds)
        yield ratio_row("    over git bisect run", ours.seconds, theirs.seconds)
        check_seconds = [time_check_after_edit(comment) for comment in ("a", "b", "c")]
        yield seconds_row("    a warm check, after an edit", statistics.median(check_seconds))

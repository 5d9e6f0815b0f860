"""A thousand commits of a pure-Python package, against `git bisect run` with pip and no isolation."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from .bench import Bench, Row, Timed, ratio, timed, took

COMMITS, CULPRIT = 1000, 617
_PROJECT = '[build-system]\nrequires = ["setuptools"]\n[project]\nname = "repro-benchmark-widget"\nversion = "1.0"\n'


def _history() -> Iterator[str]:
    """For `git fast-import`."""
    for number in range(COMMITS + 1):
        code = f"# {number}\ndef work(): {'raise ValueError' if number >= CULPRIT else 'pass'}\n"
        yield f"commit refs/heads/main\ncommitter A <a@example.invalid> {int(time.time()) - COMMITS + number} +0000\n"
        yield f"data <<END\nChange number {number}\nEND\n"
        for name, text in (("pyproject.toml", _PROJECT), ("widget.py", code)):
            yield f"M 644 inline {name}\ndata <<END\n{text}END\n"


def _with_git(bench: Bench, repository: Path) -> Timed:
    python = bench.folder / "plain/bin/python"
    timed([sys.executable, "-m", "venv", bench.folder / "plain"])
    install = f"{python} -m pip install -q --disable-pip-version-check --force-reinstall --no-deps . || exit 125"
    timed(["sh", "-c", install], repository)
    timed(["git", "bisect", "start", "main", f"main~{COMMITS}"], repository)
    done = timed(
        ["git", "bisect", "run", "sh", "-c", f"git clean -qfdx; {install}; {python} ../history.py"], repository
    )
    timed(["sh", "-c", "git bisect reset && git clean -qfdx"], repository)
    return done


def measure(bench: Bench) -> Iterator[Row]:
    repository = bench.folder / "repository"
    timed(["git", "init", "-q", "-b", "main", repository])
    subprocess.run(["git", "fast-import", "--quiet"], input="".join(_history()), text=True, cwd=repository, check=True)
    timed(["git", "reset", "-q", "--hard"], repository)
    keys = {"matrix": {"repro-benchmark-widget": "*"}, "symptom": {"raises": "ValueError"}}
    recipe = bench.recipe("history", "import widget\nwidget.work()\n", **keys)

    def check(edit: str) -> float:
        (repository / "widget.py").write_text(f"def work(): pass  # {edit}\n")
        return bench.repro("check", recipe, repository).seconds

    theirs = _with_git(bench, repository)
    yield Row(f"{COMMITS} commits, git bisect run with pip install", f"{theirs.seconds:.1f} s")
    for engine in bench.engines():
        shutil.rmtree(bench.results / "history", ignore_errors=True)
        shutil.rmtree(bench.folder / "cache/built", ignore_errors=True)
        check("the base and setuptools are at hand, as they are for pip")
        ours = bench.repro("bisect", recipe, "--commits", repository, "--good", f"main~{COMMITS}", "--bad", "main")
        if any(f"Change number {CULPRIT}" not in done.output for done in (ours, theirs)):
            sys.exit(f"the culprit was not found:\n{ours.output}\n{theirs.output}")
        yield took(f"  {engine}: bisect --commits", ours.seconds)
        yield ratio("    over git bisect run", ours.seconds, theirs.seconds)
        yield took("    a warm check, after an edit", statistics.median(map(check, "abc")))

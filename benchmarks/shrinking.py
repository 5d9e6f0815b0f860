"""A script of 200 lines whose bug needs 5, beside shrinkray with the same test and no isolation."""

from collections.abc import Iterator

from uv import find_uv_bin

from .bench import Bench, Row, timed, took

_NEEDED = [
    "from packaging.markers import Marker",
    "text = 'extra == \"docs\"'",
    "marker = Marker(text)",
    "settings = {'extra': None, 'os_name': 'posix'}",
    "log.append(marker.evaluate(settings))",
]
_TEST = """#!/bin/sh
{bad} "$1" 2>&1 | grep -q "TypeError: expected string" && {good} "$1" >/dev/null 2>&1
"""
_RIVALS_SECONDS = "120"


def _script() -> str:
    lines = ["import json", "log = []"]
    for needed in _NEEDED:
        for _ in range(13):
            name = f"batch_{len(lines)}"
            lines += [f"{name} = [1, 2, {len(lines)}]", f"for item in {name}:", "    log.append(json.dumps(item))"]
        lines.append(needed)
    return "\n".join(lines) + "\n"


def _shrinkray(bench: Bench) -> Row:
    """It needs Python 3.12, so it and the two releases get the base's."""
    uv, folder = find_uv_bin(), bench.folder / "rival"
    python = next((bench.folder / "cache/roots").glob("base-*/files/usr/local/bin/python3.12"))
    for name, package in (("bad", "packaging==22.0"), ("good", "packaging==23.0"), ("tool", "shrinkray")):
        timed([uv, "venv", "--python", python, folder / name])
        timed([uv, "pip", "install", "--only-binary=:all:", "--python", folder / name, package])
    test, script = folder / "test.sh", folder / "script.py"
    test.write_text(_TEST.format(bad=folder / "bad/bin/python", good=folder / "good/bin/python"))
    test.chmod(0o755)
    script.write_text(_script())
    words = ["timeout", "-s", "INT", _RIVALS_SECONDS, str(folder / "tool/bin/shrinkray"), "--ui=basic"]
    done = timed([*words, test, script], folder, check=False)
    lines = len(script.read_text().splitlines())
    return Row(f"shrinkray, stopped after at most {_RIVALS_SECONDS} s", f"{lines} lines in {done.seconds:.1f} s")


def measure(bench: Bench) -> Iterator[Row]:
    symptom = {"raises": "TypeError", "message": "expected string"}
    recipe = bench.recipe("long", _script(), matrix={"packaging": ["22.0", "23.0"]}, symptom=symptom)
    for engine in bench.engines():
        bench.repro("matrix", recipe)
        done = bench.repro("shrink", recipe)
        summary = next(line for line in done.output.splitlines() if line.startswith("From "))
        yield took(f"{engine}: {summary.partition('.')[0]}", done.seconds)
        if engine == "bubblewrap":
            yield _shrinkray(bench)

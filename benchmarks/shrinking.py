"""Shrink a script of 200 lines whose bug needs 5, compared with shrinkray with the same test and no isolation."""

from collections.abc import Iterator

from uv import find_uv_bin

from .bench import BenchmarkContext, Row, seconds_row, timed

_NEEDED_LINES = [
    "from packaging.markers import Marker",
    "text = 'extra == \"docs\"'",
    "marker = Marker(text)",
    "settings = {'extra': None, 'os_name': 'posix'}",
    "log.append(marker.evaluate(settings))",
]
_FILLER_BLOCKS_PER_NEEDED_LINE = 13
_SHRINKRAY_TEST = """#!/bin/sh
{bad} "$1" 2>&1 | grep -q "TypeError: expected string" && {good} "$1" >/dev/null 2>&1
"""
_SHRINKRAY_SECONDS = 120


def _long_script() -> str:
    lines = ["import json", "log = []"]
    for needed_line in _NEEDED_LINES:
        for _ in range(_FILLER_BLOCKS_PER_NEEDED_LINE):
            name = f"batch_{len(lines)}"
            lines += [f"{name} = [1, 2, {len(lines)}]", f"for item in {name}:", "    log.append(json.dumps(item))"]
        lines.append(needed_line)
    return "\n".join(lines) + "\n"


def _measure_shrinkray(context: BenchmarkContext) -> Row:
    uv = find_uv_bin()
    folder = context.folder / "rival"
    # shrinkray needs Python 3.12, which the host may lack.
    python = context.base_python()
    environments = {"bad": "packaging==22.0", "good": "packaging==23.0", "tool": "shrinkray"}
    for name, requirement in environments.items():
        timed([uv, "venv", "--python", python, folder / name])
        timed([uv, "pip", "install", "--only-binary=:all:", "--python", folder / name, requirement])

    test = folder / "test.sh"
    test.write_text(_SHRINKRAY_TEST.format(bad=folder / "bad/bin/python", good=folder / "good/bin/python"))
    test.chmod(0o755)
    script = folder / "script.py"
    script.write_text(_long_script())

    with_timeout = ["timeout", "-s", "INT", str(_SHRINKRAY_SECONDS)]
    result = timed([*with_timeout, folder / "tool/bin/shrinkray", "--ui=basic", test, script], folder, check=False)
    line_count = len(script.read_text().splitlines())
    label = f"shrinkray, stopped after at most {_SHRINKRAY_SECONDS} s"
    return Row(label, f"{line_count} lines in {result.seconds:.1f} s")


def measure(context: BenchmarkContext) -> Iterator[Row]:
    symptom = {"raises": "TypeError", "message": "expected string"}
    recipe = context.write_recipe("long", _long_script(), matrix={"packaging": ["22.0", "23.0"]}, symptom=symptom)
    for engine in context.engines():
        context.repro("matrix", recipe)
        result = context.repro("shrink", recipe)
        summary = next(line for line in result.output.splitlines() if line.startswith("From "))
        first_sentence = summary.partition(".")[0]
        yield seconds_row(f"{engine}: {first_sentence}", result.seconds)
        if engine == "bubblewrap":
            yield _measure_shrinkray(context)

"""Check an answer against the maintainers' patch: does the patch change what the answer's probe does?

The patch was written for a commit between two releases, so it may apply to either or to neither. It is taken out of
the later release if that works, and otherwise put into the earlier one. Only the probe's raw output is compared, so
none of the rules by which `try` answers has a say.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import yaml

import harness
from harness.base.model.observation import Run
from harness.judge.claims import claims
from harness.results.storage.locks import LockFolder

# Addresses, line numbers, durations and times of day differ between any two runs, or with any patch.
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|(?:line |\.py:)\d+|\d+\.\d+ ?s\b|\d\d:\d\d:\d\d\S*")
_HUNK_HEADER = re.compile(r"@@ -(\S+) \+(\S+) @@")
_SWAPPED_SIGNS = {"+": "-", "-": "+"}


class PatchVerdict(StrEnum):
    """What the maintainers' patch says of an answer that names a release."""

    THE_FIX = "the fix"
    NOT_THE_FIX = "not the fix"
    UNKNOWN = "the patch could not be tried"


@dataclass(frozen=True)
class _Environment:
    python: str
    pins: dict[str, str]


def reversed_patch(patch: str) -> str:
    """Return the patch that undoes this one, for files that it neither creates nor deletes."""
    lines = []
    for line in patch.split("\n"):
        if line.startswith("@@ "):
            lines.append(_HUNK_HEADER.sub(r"@@ -\2 +\1 @@", line))
        elif line.startswith(("--- a/", "+++ b/")):
            lines.append(line)
        else:
            sign = line[:1]
            lines.append(_SWAPPED_SIGNS.get(sign, sign) + line[1:])
    return "\n".join(lines)


def _boundary(record: harness.Record, results: Path) -> tuple[_Environment, _Environment]:
    """Return the packages before and after the release that the answer names."""
    if record.changes and not record.fixed_in:
        change = record.changes[0]
        return _Environment(change.old.python, change.old.pins), _Environment(change.new.python, change.new.pins)
    entries = [entry for entry in claims(record).affected[0].entries if entry.evidence]
    position = [entry.version for entry in entries].index(record.fixed_in or record.changed_in or "")
    locks = LockFolder(results / record.recipe / "locks")
    environments = []
    for entry in entries[position - 1 : position + 1]:
        assert entry.evidence
        environments.append(_Environment(entry.python, locks.read(entry.evidence.lock).versions))
    return environments[0], environments[1]


def _write_recipe(record: harness.Record, environment: _Environment, folder: Path) -> Path:
    """Write a recipe that only runs the record's probe. Its symptom is a placeholder."""
    probe = record.about.probe or ""
    files = dict(record.about.files)
    folder.mkdir(exist_ok=True)
    (folder / probe).write_text(files.pop(probe) or "", "utf-8")
    pins = dict(environment.pins)
    recipe = {
        "probe": probe,
        "session": probe.endswith(".py"),
        "matrix": {record.subject: pins.pop(record.subject)},
        "pins": pins,
        "python": environment.python,
        "env": {"PYTHONHASHSEED": "0"},
        "files": files,
        "symptom": {"exit": 97},
    }
    path = folder / "patch_check.yaml"
    path.write_text(yaml.safe_dump(recipe), "utf-8")
    return path


def _output_lines(run: Run) -> list[str]:
    rank = run.ranks[0]
    text = "\n".join([rank.stdout, rank.stderr, rank.traceback or ""])
    # Indented lines of stderr are a traceback's frames, whose source a patch may change without changing the result.
    frames = {line for line in (rank.stderr + (rank.traceback or "")).splitlines() if line.startswith("  ")}
    return [_INCIDENTAL.sub("", line) for line in text.splitlines() if line not in frames]


def _outputs(entries: Iterable[harness.Entry]) -> list[list[str]]:
    """Return the lines that each run of a cell printed."""
    for entry in entries:
        if entry.evidence:
            return [_output_lines(run) for run in entry.evidence.runs if run.ranks]
    return []


def output_differs(unpatched: list[list[str]], patched: list[list[str]]) -> bool:
    """Say whether a patch changes the output, leaving out the lines that differ between runs of the same code."""

    def stable_lines(outputs: list[list[str]]) -> list[str]:
        return [line for line in outputs[0] if all(line in output for output in outputs)]

    return stable_lines(unpatched) != stable_lines(patched)


def check_against_patch(record: harness.Record, patch: str, folder: Path) -> PatchVerdict:
    """Run the record's probe with and without the patch. `folder` is the one in which `try` answered."""
    before, after = _boundary(record, folder / "results")
    for name, environment, text in (("after", after, reversed_patch(patch)), ("before", before, patch)):
        recipe = _write_recipe(record, environment, folder / name)
        patch_file = recipe.with_name("maintainers.patch")
        patch_file.write_text(text, "utf-8")
        options = harness.Options(results=str(folder / name / "results"), runs=2)
        try:
            patched = _outputs(harness.check(recipe, str(patch_file), options).entries)
        except harness.InputError:
            continue
        unpatched = _outputs(harness.matrix(recipe, options).entries)
        if patched and unpatched:
            return PatchVerdict.THE_FIX if output_differs(unpatched, patched) else PatchVerdict.NOT_THE_FIX
    return PatchVerdict.UNKNOWN

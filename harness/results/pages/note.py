"""The note to paste into an issue: the answer, the table, the probe, and a way to rerun it from the note alone."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from harness.base.model.record import Entry, Record
from harness.base.model.trial import Probe, Trial
from harness.base.model.verdict import Verdict
from harness.base.text import count
from harness.inside.events import shorten
from harness.judge.claims import claims
from harness.judge.spans import clean_runs_needed
from harness.results.storage.locks import LockFolder

from . import markdown as md
from .answer import example_cell
from .bundle import DRIVER, driver
from .plain_script import plain_script, script_for_cell
from .rerun import environment, probe_command, python_command, quoted_file, uv_command
from .runs import representative_run
from .table import markdown_answer

GITHUB_LIMIT = 65_536
_MAX_FILES = 12


@dataclass(frozen=True)
class _Rerun:
    """How to rerun a record's evidence."""

    commands: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """Files that are added to the probe's, or that replace one of them."""


def _rerun_change(record: Record) -> _Rerun:
    """Run the report's code on the releases before and after a change."""
    name = record.about.probe or ""
    source = record.about.files.get(name)
    files = {}
    if name.endswith(".sh"):
        probe = Probe(file=name, kind="shell")
    else:
        probe = Probe(file=name, kind="script")
        if source:
            files[name] = plain_script(source, judged=(), failing=record.about.failing_statements)
    launcher = record.about.launchers[-1] if record.about.launchers else "python"
    program = probe_command(Trial(probe=probe, launcher=launcher, timeout=0, startup_timeout=0))
    change = record.changes[0]
    commands = [uv_command(side.python, side.pins, {}, program) for side in (change.old, change.new)]
    return _Rerun(commands, files)


def _needs_driver(trial: Trial, *, hangs: bool) -> bool:
    """Say whether a probe needs a script around it: to call a function, to end a hang, or for a launcher to start."""
    if hangs or trial.probe.kind == "function":
        return True
    return trial.probe.kind != "script" and trial.launcher != "python"


def _rerun_cell(record: Record, entry: Entry, locks: LockFolder) -> _Rerun:
    """Run one cell, and its baseline if it was compared with one."""
    about = record.about
    if about.recipe_text:
        # Only the harness provides servers, inputs, system packages, simulated GPUs, and a comparison of ranks.
        recipe_file = f"{record.recipe}.yaml"
        return _Rerun([shlex.join(["repro", "matrix", recipe_file])], {recipe_file: about.recipe_text})
    evidence = entry.evidence
    if not evidence or not representative_run(entry) or not locks.has(evidence.lock):
        return _Rerun()

    trial = evidence.trial
    files = {}
    source = about.files.get(trial.probe.file)
    if trial.session and source:
        files[trial.probe.file] = script_for_cell(source, record, entry)
        trial = replace(trial, session=False)
    program = probe_command(trial)
    if _needs_driver(trial, hangs=about.hangs):
        files[DRIVER] = driver(trial, hangs=about.hangs) or ""
        program = python_command(trial, DRIVER)

    lock_names = [evidence.lock]
    if evidence.baseline and locks.has(evidence.baseline.lock):
        lock_names.append(evidence.baseline.lock)
    env = environment(record, entry, trial)
    commands = [uv_command(entry.python, locks.read(name).versions, env, program) for name in lock_names]
    if entry.verdict == Verdict.FLAKY:
        commands = [f"for run in $(seq {clean_runs_needed(entry)}); do {command}; done" for command in commands]
    return _Rerun(commands, files)


def _instructions(record: Record, entry: Entry | None, commands: str, other_files: int) -> str:
    files = "the script above"
    if other_files:
        files += f" and {count(other_files, 'more file')}"
    sentences = [f"Save {files} in an empty folder, and run this."]
    if record.about.recipe_text and not claims(record).changes:
        sentences.append("It needs repro-harness.")
    else:
        sentences.append("It needs uv, and runs on your machine without a sandbox.")
        if record.about.only_needs_simulation or (entry and entry.variant != "cpu"):
            sentences.append("It needs real GPUs.")
        if entry and entry.is_plain and entry.has_sighting and not claims(record).changes:
            sentences.append(f"It shows the bug on {md.text(entry.version)}. To try another release, change that pin.")
    if entry and entry.candidate:
        sentences.append("Install the commit instead of the release.")
    if "--python 3.7 " in commands:
        sentences.append("uv cannot download Python 3.7, so install that first.")
    return " ".join(sentences)


def _probe_and_rerun(record: Record, locks: LockFolder, max_length: int) -> Iterator[str]:
    entry = example_cell(record)
    if claims(record).changes:
        rerun = _rerun_change(record)
    elif entry:
        rerun = _rerun_cell(record, entry, locks)
    else:
        rerun = _Rerun()
    probe = record.about.probe
    if entry and entry.evidence:
        probe = entry.evidence.trial.probe.file

    # The rerun's own files come first, and its version of a file replaces the record's.
    files: dict[str, str | None] = {**rerun.files, **record.about.files, **rerun.files}
    if probe in files:
        yield quoted_file(probe, files.pop(probe), max_length)
    if record.about.original:
        original = md.block(shorten(record.about.original, max_length), "python")
        yield md.details("The probe before it was made smaller", original)
    if not rerun.commands:
        return
    other_files = [quoted_file(name, text, max_length // 2) for name, text in list(files.items())[:_MAX_FILES]]
    commands = "\n".join(rerun.commands)
    instructions = _instructions(record, entry, commands, len(other_files))
    yield md.details("Rerun it", instructions, *other_files, md.block(shorten(commands, max(max_length, 2000)), "sh"))


def _note(record: Record, locks: LockFolder, max_length: int) -> str:
    """Return the note, with each long part cut to `max_length` characters."""
    remarks = []
    if record.about.cause:
        remarks.append(f"**Cause:** {md.text(record.about.cause, max_length)}")
    for question in record.about.unconfirmed[:5]:
        remarks.append(f"**Not confirmed:** {md.text(question, max_length)}")
    answer = markdown_answer(record, "##")
    return md.document(*answer, md.bullets(remarks), *_probe_and_rerun(record, locks, max_length))


def note(record: Record, locks: LockFolder) -> str:
    """Return the note to paste into an issue. Its long parts are shortened until it fits in a GitHub comment."""
    max_length = 32_000
    text = _note(record, locks, max_length)
    while len(text.encode()) > GITHUB_LIMIT - 100 and max_length > 100:
        max_length //= 2
        text = _note(record, locks, max_length)
    return text

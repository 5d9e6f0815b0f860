"""The note to paste into an issue: the answer, the table, the probe, and one way to rerun it from the note alone."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from packaging.version import Version

from harness.base.model.lock import Lock, is_gpu_runtime
from harness.base.model.record import Entry, Record
from harness.base.model.trial import Probe, Trial
from harness.base.model.verdict import Verdict
from harness.base.text import count
from harness.inside.events import shorten
from harness.judge.claims import claims, clean_runs_needed
from harness.recipes.launchers import launch_command, rank_environment
from harness.results.storage.locks import LockFolder

from . import markdown as md
from .answer import exhibit
from .bundle import DRIVER, driver
from .runs import telling_run
from .table import markdown_answer

GITHUB_LIMIT = 65_536
_MOST_FILES = 12
_LANGUAGES = {"py": "python", "sh": "sh", "yaml": "yaml"}


def quoted_file(name: str, text: str | None, room: int) -> str:
    quoted = md.block(shorten(text, room), _LANGUAGES.get(name.rpartition(".")[2], "text")) if text is not None else ""
    return f"{md.code(name)}\n\n{quoted or 'This file is too large to quote, or is not text.'}"


def uv_command(python: str, pins: Mapping[str, str], env: Mapping[str, str | None], program: Sequence[str]) -> str:
    """Write the `uv run` line that reruns a cell.

    torch brings its GPU libraries by itself, and a local version such as +cpu is not on every index.
    """
    wanted = [f"{name}=={Version(version).public}" for name, version in pins.items() if not is_gpu_runtime(name)]
    settings = [f"{name}={text}" for name, text in env.items() if text is not None]
    words = [*(["env", *settings] if settings else []), "uv", "run", "--isolated", "--no-project", "--python", python]
    return shlex.join([*words, *(["--with", ",".join(wanted)] if wanted else []), *program])


def python_command(trial: Trial, script: str) -> list[str]:
    return [*(launch_command(trial) or ["python"]), script]


def _command(trial: Trial, python: str, pins: Mapping[str, str], env: Mapping[str, str | None], script: str) -> str:
    return uv_command(python, pins, env, [*python_command(trial, script), *trial.args])


def _of_changes(record: Record) -> tuple[dict[str, str], list[str]]:
    name = record.about.probe or ""
    probe = Probe(file=name, kind="shell" if name.endswith(".sh") else "script")
    trial = Trial(probe=probe, launcher="python", timeout=0, startup_timeout=0, session=probe.kind == "script")
    sides = (record.changes[0].old, record.changes[0].new)
    return {DRIVER: driver(trial, hangs=False) or ""}, [
        _command(trial, one.python, one.pins, {}, DRIVER) for one in sides
    ]


def _of_cell(record: Record, shown: Entry, locks: LockFolder) -> tuple[dict[str, str], list[str]]:
    """Return the further files and the commands that rerun a cell.

    What needs servers, inputs or system packages is rerun by the harness.
    """
    proof, about, run = shown.evidence, record.about, telling_run(shown)
    if about.recipe_text:
        return {f"{record.recipe}.yaml": about.recipe_text}, [shlex.join(["repro", "matrix", f"{record.recipe}.yaml"])]
    if not proof or not run or not locks.has(proof.lock):
        return {}, []
    trial, own = proof.trial, driver(proof.trial, hangs=about.hangs)
    env = {"PYTHONWARNINGS": "always" if about.warns else None, **rank_environment(trial, shown.variant)}

    def command(lock: Lock) -> str:
        return _command(trial, shown.python, lock.versions, env, DRIVER if own else trial.probe.file)

    names = [proof.lock, *([proof.baseline.lock] if proof.baseline and locks.has(proof.baseline.lock) else [])]
    commands = [command(locks.read(name)) for name in names]
    if shown.verdict == Verdict.FLAKY:
        commands = [f"for run in $(seq {clean_runs_needed(shown)}); do {one}; done" for one in commands]
    return {DRIVER: own} if own else {}, commands


def _probe_and_rerun(record: Record, locks: LockFolder, room: int) -> Iterator[str]:
    shown, files = exhibit(record), dict(record.about.files)
    more, commands = (
        _of_changes(record) if claims(record).changes else _of_cell(record, shown, locks) if shown else ({}, [])
    )
    probe = shown.evidence.trial.probe.file if shown and shown.evidence else record.about.probe
    if probe in files:
        yield quoted_file(probe, files.pop(probe), room)
    if record.about.original:
        yield md.details(
            "The probe before it was made smaller", md.block(shorten(record.about.original, room), "python")
        )
    if commands:
        others = [quoted_file(name, text, room // 2) for name, text in list({**more, **files}.items())[:_MOST_FILES]]
        saving = f"Save the probe and {count(len(others), 'more file')}" if others else "Save the probe"
        tool = "repro-harness" if record.about.recipe_text else "uv, which does not isolate it"
        source = " The commit has to be installed in the release's place." if shown and shown.candidate else ""
        old = " uv cannot download Python 3.7, so install that first." * ("--python 3.7 " in " ".join(commands))
        intro = f"{saving} in an empty folder, and run this with {tool}.{source}{old}"
        yield md.details("Rerun it", intro, *others, md.block(shorten("\n".join(commands), max(room, 2000)), "sh"))


def _note(record: Record, locks: LockFolder, room: int) -> str:
    about = record.about
    own = [f"**Cause:** {md.text(about.cause, room)}"] if about.cause else []
    own += [f"**Not confirmed:** {md.text(question, room)}" for question in about.unconfirmed[:5]]
    return md.document(*markdown_answer(record, "##"), md.bullets(own), *_probe_and_rerun(record, locks, room))


def note(record: Record, locks: LockFolder) -> str:
    """Write the note to paste into an issue. Each long part gets less room until the whole fits in a comment."""
    room = 32_000
    while len((text := _note(record, locks, room)).encode()) > GITHUB_LIMIT - 100 and room > 100:
        room //= 2
    return text

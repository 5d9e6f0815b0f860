"""The files and the `uv run` command with which anybody can rerun a cell without the harness."""

import shlex
from collections.abc import Mapping, Sequence

from packaging.version import Version

from harness.base.model.lock import is_gpu_runtime
from harness.base.model.record import Entry, Record
from harness.base.model.trial import Trial
from harness.inside.events import shorten
from harness.recipes.launchers import launch_command, rank_environment

from . import markdown as md

_LANGUAGES = {"py": "python", "sh": "sh", "yaml": "yaml"}


def quoted_file(name: str, text: str | None, max_length: int) -> str:
    """Return a file's name and its text, as Markdown."""
    if text is None:
        return f"{md.code(name)}\n\nThis file is too large to quote, or is not text."
    suffix = name.rpartition(".")[2]
    block = md.block(shorten(text, max_length), _LANGUAGES.get(suffix, "text"))
    return f"{md.code(name)}\n\n{block}"


def uv_command(python: str, pins: Mapping[str, str], env: Mapping[str, str | None], program: Sequence[str]) -> str:
    """Return the `uv run` line that runs a program with these packages.

    torch brings its GPU libraries by itself, and a local version such as +cpu is not on every index.
    """
    words = []
    variables = [f"{name}={value}" for name, value in env.items() if value is not None]
    if variables:
        words += ["env", *variables]
    words += ["uv", "run", "--isolated", "--no-project", "--python", python]
    requirements = [f"{name}=={Version(version).public}" for name, version in pins.items() if not is_gpu_runtime(name)]
    if requirements:
        words += ["--with", ",".join(requirements)]
    return shlex.join([*words, *program])


def python_command(trial: Trial, script: str) -> list[str]:
    """Return the command that starts a script with the trial's launcher and arguments."""
    launcher = launch_command(trial) or ["python"]
    return [*launcher, script, *trial.args]


def probe_command(trial: Trial) -> list[str]:
    """Return the usual command for a probe of this kind: bash, pytest or the launcher."""
    probe = trial.probe
    if probe.kind == "shell":
        return ["bash", "-e", "-o", "pipefail", probe.file, *trial.args]
    if probe.kind == "test":
        return ["pytest", str(probe).removesuffix("::*"), *trial.args]
    return python_command(trial, probe.file)


def environment(record: Record, entry: Entry, trial: Trial) -> dict[str, str | None]:
    """Return the variables that a rerun of this cell needs. None stands for one that is not set."""
    warnings = "always" if record.about.warns else None
    return {"PYTHONWARNINGS": warnings, **rank_environment(trial, entry.variant)}

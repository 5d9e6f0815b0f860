"""Read a reporter's script, and what it says of its needs. It is parsed, never executed."""

import ast
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.base.errors import InputError
from harness.base.model.report import Post, Report
from harness.recipes import probe_check
from harness.recipes.files import MOST_FILE_BYTES, Files
from harness.recipes.syntax.statements import MENDED, mended, tree_of

from .interpretation import Interpretation
from .notebook import read_notebook
from .steps import Step

_HEADER = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)+?)# ///[ \t]*$", re.M)
_PYTHONS = ("3.12", "3.13", "3.14", "3.11", "3.10", "3.9", "3.8", "3.15", "3.7")


@dataclass(frozen=True)
class Script:
    path: Path
    source: bytes
    is_test: bool
    beside: dict[str, bytes]
    """What pytest reads by itself, such as conftest.py."""
    requirements: tuple[str, ...]
    python: str | None
    notes: tuple[str, ...]

    @property
    def report(self) -> Report:
        return Report(name=self.path.stem, address=str(self.path), posts=(Post(text=""),))

    @property
    def interpretation(self) -> Interpretation:
        code = self.source.decode("utf-8-sig", "replace")
        return Interpretation((Step(code, "typed"),), "test" if self.is_test else "script")


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MOST_FILE_BYTES:
        raise InputError(f"{path} is larger than {MOST_FILE_BYTES >> 20} MiB")
    return data


def _header(path: Path, source: bytes) -> tuple[list[str], str | None]:
    """Return the dependencies and a Python from a PEP 723 block."""
    block = _HEADER.search(source.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
    try:
        table = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])) if block else {}
        allowed = SpecifierSet(table.get("requires-python", ""))
        requirements = [line.strip() for line in table.get("dependencies", [])]
        fitting = [minor for minor in _PYTHONS if any(f"{minor}.{patch}" in allowed for patch in range(30))]
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: its `# /// script` block cannot be read: {error}") from None
    if not fitting:
        raise InputError(f"{path} requires Python {allowed}, and the harness runs 3.7 and later")
    return requirements, fitting[0] if allowed else None


def read_script(path: Path) -> Script:
    source, notes = read_file(path), []
    if path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"{path}: `repro try` takes a script; run a recipe with `repro matrix`")
    if path.suffix.lower() == ".ipynb":
        notebook = read_notebook(str(path), source)
        source, requirements, python = notebook.script, notebook.installs, notebook.python
        notes = [f"Left out of the notebook, since only IPython runs it: {line}" for line in notebook.left_out]
    else:
        requirements, python = _header(path, source)
    if (better := mended(text := source.decode(errors="surrogateescape"))) != text and tree_of(better):
        source, notes = better.encode(), [*notes, MENDED]
    try:
        module = probe_check.parse(str(path), source, _PYTHONS) or ast.Module([], [])
    except ValueError as error:
        raise InputError(str(error)) from None
    is_test = probe_check.is_test_file(module) or (not module.body and path.name.startswith("test"))
    if module.body and not is_test and probe_check.only_defines(module):
        raise InputError(f"{path} only defines things, so running it would try nothing; add the call that fails")
    if not source.strip():
        raise InputError(f"{path} holds no code")
    settings = Files(path.parent)
    try:
        if is_test:
            settings.add_pytest_settings(path.name)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return Script(path, source, is_test, dict(settings.content), tuple(requirements), python, tuple(notes))

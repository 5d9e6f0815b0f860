"""Read a reporter's script or notebook, and the requirements that it declares. It is parsed, never executed."""

import ast
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.base.errors import InputError
from harness.base.model.report import Post, Report
from harness.recipes import probe_check
from harness.recipes.files import FileCollector
from harness.recipes.syntax.statements import tree_of
from harness.recipes.syntax.typography import TYPOGRAPHY_NOTE, fix_typography

from .interpretation import Interpretation
from .notebook import read_notebook
from .steps import Step
from .user_files import read_bytes

# The comment lines from "# /// script" to "# ///"
_PEP_723_HEADER = re.compile(r"^# /// script[ \t]*\n(?P<comments>(?:#(?: .*)?\n)+?)# ///[ \t]*$", re.M)
_PYTHONS_BY_PREFERENCE = ("3.12", "3.13", "3.14", "3.11", "3.10", "3.9", "3.8", "3.15", "3.7")
_PATCH_NUMBERS = range(30)


@dataclass(frozen=True)
class Script:
    """A Python file or a notebook that is given to `repro try` in place of a report."""

    path: Path
    source: bytes
    is_test: bool
    pytest_files: dict[str, bytes]
    """The files next to it that pytest reads by itself, such as conftest.py."""
    requirements: tuple[str, ...]
    python: str | None
    notes: tuple[str, ...]
    """For the user: how `source` differs from the file."""

    @property
    def report(self) -> Report:
        """An empty report that stands for the script."""
        return Report(name=self.path.stem, address=str(self.path), posts=(Post(text=""),))

    @property
    def interpretation(self) -> Interpretation:
        """The whole file as a single step."""
        step = Step(self.source.decode("utf-8-sig", "replace"), "typed")
        if self.is_test:
            return Interpretation((step,), "test")
        return Interpretation((step,), "script")


def _first_allowed_python(allowed: SpecifierSet) -> str | None:
    for minor in _PYTHONS_BY_PREFERENCE:
        if any(f"{minor}.{patch}" in allowed for patch in _PATCH_NUMBERS):
            return minor
    return None


def _read_header(path: Path, source: bytes) -> tuple[list[str], str | None]:
    """Return the dependencies in a script's PEP 723 header, and a Python to use if the header limits that."""
    header = _PEP_723_HEADER.search(source.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
    if not header:
        return [], None
    try:
        table = tomllib.loads(re.sub(r"(?m)^# ?", "", header["comments"]))
        allowed = SpecifierSet(table.get("requires-python", ""))
        requirements = [line.strip() for line in table.get("dependencies", [])]
        python = _first_allowed_python(allowed)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: its `# /// script` block cannot be read: {error}") from None
    if not python:
        raise InputError(f"{path} requires Python {allowed}, and the harness runs 3.7 and later")
    if not allowed:
        return requirements, None
    return requirements, python


def _parse(path: Path, source: bytes) -> ast.Module:
    """Parse a script. If only a newer Python can read it, return an empty module."""
    try:
        return probe_check.parse(str(path), source, _PYTHONS_BY_PREFERENCE) or ast.Module([], [])
    except ValueError as error:
        raise InputError(str(error)) from None


def _pytest_settings(test_file: Path) -> dict[str, bytes]:
    files = FileCollector(test_file.parent)
    try:
        files.add_pytest_settings(test_file.name)
    except ValueError as error:
        raise InputError(f"{test_file}: {error}") from None
    return dict(files.content)


def read_script(path: Path) -> Script:
    """Read a script or a notebook. Raises InputError if running it could not show a bug."""
    source = read_bytes(path)
    notes = []
    if path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"{path}: `repro try` takes a script; run a recipe with `repro matrix`")
    if path.suffix.lower() == ".ipynb":
        notebook = read_notebook(str(path), source)
        source = notebook.script
        requirements = notebook.requirements
        python = notebook.python
        notes += [f"Left out of the notebook, since only IPython runs it: {line}" for line in notebook.left_out]
    else:
        requirements, python = _read_header(path, source)

    text = source.decode(errors="surrogateescape")
    fixed_text = fix_typography(text)
    if fixed_text != text and tree_of(fixed_text):
        source = fixed_text.encode()
        notes.append(TYPOGRAPHY_NOTE)

    module = _parse(path, source)
    is_test = probe_check.is_test_file(module) or (not module.body and path.name.startswith("test"))
    if module.body and not is_test and probe_check.only_defines(module):
        raise InputError(f"{path} only defines things, so running it would try nothing; add the call that fails")
    if not source.strip():
        raise InputError(f"{path} holds no code")
    return Script(
        path=path,
        source=source,
        is_test=is_test,
        pytest_files=_pytest_settings(path) if is_test else {},
        requirements=tuple(requirements),
        python=python,
        notes=tuple(notes),
    )

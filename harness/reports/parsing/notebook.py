"""Convert a Jupyter notebook to a script. Lines that only IPython understands are commented out."""

import ast
import json
import re
import shlex
from dataclasses import dataclass, field

from harness.base.errors import InputError
from harness.base.model.python import OLDEST_MINOR
from harness.recipes.syntax.statements import indent_of

# These magics only time or silence the Python under them, so they can be removed.
_WRAPPING_MAGICS = r"(?:time|timeit|capture|prun)"
# "%timeit -n 10 f()"
_WRAPPED_LINE = re.compile(rf"%{_WRAPPING_MAGICS}\s+(?:-\w+\s*\d*\s+)*(?P<code>.+)")
_ENV_MAGIC = re.compile(r"%env\s+(?P<name>\w+)[= ](?P<value>.*)")
# "%magic", "!command" or "name?"
_IPYTHON_ONLY = re.compile(r"%[a-zA-Z]|![^=]|[\w.]+\?+$")
_PIP_INSTALL = re.compile(r"[%!](?:uv |python3? -m )?pip3? install (?P<arguments>[^#]+)")
# "dask[array]>=2024.1", but not an option or "requirements.txt"
_REQUIREMENT = re.compile(r"\w[\w.\[\],<>=!~*-]*(?<!\.txt)")
# The user is not told when these are left out.
_HARMLESS_MAGICS = ("%matplotlib", "%load_ext", "%autoreload")


def _with_last_value_printed(cell: str) -> str:
    """Make a cell print its last value.

    Jupyter prints the value of a cell's last line unless a semicolon ends it, and the bug may be in its repr().
    """
    try:
        last = ast.parse(cell).body[-1]
    except (SyntaxError, ValueError, RecursionError, MemoryError, IndexError):
        return cell
    if not isinstance(last, ast.Expr):
        return cell
    # `ast` counts columns in UTF-8 bytes.
    lines = cell.encode(errors="replace").split(b"\n")
    start = last.lineno - 1
    end = (last.end_lineno or last.lineno) - 1
    after_expression = lines[end][last.end_col_offset :]
    if after_expression.lstrip().startswith(b";"):
        return cell
    lines[end] = lines[end][: last.end_col_offset] + b"))" + after_expression
    before_expression = lines[start][: last.col_offset]
    lines[start] = before_expression + b"__import__('sys').displayhook((" + lines[start][last.col_offset :]
    return b"\n".join(lines).decode()


def _is_python(code: str) -> bool:
    try:
        compile(code, "cell", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _requirements_in(pip_arguments: str) -> list[str]:
    has_open_quote = pip_arguments.count("'") % 2 or pip_arguments.count('"') % 2
    if has_open_quote:
        return []
    return [word for word in shlex.split(pip_arguments) if _REQUIREMENT.fullmatch(word)]


@dataclass
class Notebook:
    """The code cells of a notebook, converted to plain Python. `read_notebook` makes one."""

    lines: list[str] = field(default_factory=list)
    python: str | None = None
    requirements: list[str] = field(default_factory=list)
    """What its `%pip install` lines install."""
    left_out: list[str] = field(default_factory=list)
    """The lines that could not be converted."""

    def _convert_line(self, line: str) -> str:
        """Return a line as plain Python, and note what it installs or that it is left out."""
        indent = indent_of(line)
        text = line.strip()
        wrapped = _WRAPPED_LINE.fullmatch(text)
        if wrapped:
            return indent + wrapped["code"]
        variable = _ENV_MAGIC.fullmatch(text)
        if variable:
            return f"{indent}__import__('os').environ[{variable['name']!r}] = {variable['value']!r}"
        if not _IPYTHON_ONLY.match(text):
            return line
        install = _PIP_INSTALL.match(text)
        if install:
            self.requirements += _requirements_in(install["arguments"])
        elif not text.startswith(_HARMLESS_MAGICS):
            self.left_out.append(text)
        return f"{indent}pass  # {text}"

    def add_cell(self, source: str) -> None:
        lines = source.strip("\n").split("\n")
        if lines[0].startswith("%%"):
            cell_magic = lines.pop(0)
            if not re.match(f"%%{_WRAPPING_MAGICS}", cell_magic):
                self.left_out.append(cell_magic)
                return
        code = "\n".join(lines)
        # Valid Python stays as it is, since a line inside a string or a bracket may start like a magic.
        if not _is_python(code):
            code = "\n".join(self._convert_line(line) for line in lines)
        self.lines += _with_last_value_printed(code).split("\n")
        self.lines.append("")

    @property
    def script(self) -> bytes:
        text = "\n".join(self.lines)
        if re.search(r"\bdisplay\(", text):
            text = "import builtins; builtins.display = print\n" + text
        return text.encode(errors="replace")


def read_notebook(name: str, data: bytes) -> Notebook:
    notebook = Notebook()
    try:
        content = json.loads(data)
        for cell in content["cells"]:
            if cell["cell_type"] == "code":
                notebook.add_cell("".join(cell["source"]))
        language = content.get("metadata", {}).get("language_info", {})
        python = re.match(r"3\.(?P<minor>\d+)", language.get("version", ""))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{name} is not a Jupyter notebook of format 4") from None
    if python and int(python["minor"]) >= OLDEST_MINOR:
        notebook.python = python[0]
    return notebook

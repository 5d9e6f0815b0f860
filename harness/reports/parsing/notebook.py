"""A Jupyter notebook as a script. What only IPython understands is commented out."""

import ast
import json
import re
import shlex
from dataclasses import dataclass, field

from harness.base.errors import InputError
from harness.base.model.python import OLDEST_MINOR

# These only measure or quieten the Python under them.
_TRANSPARENT = r"(?:time|timeit|capture|prun)"


def showing_last_value(cell: str) -> str:
    """Make a notebook's cell print its last value.

    Jupyter prints the value of a cell's last line unless a semicolon ends it, and a bug may lie in its repr().
    """
    try:
        last = ast.parse(cell).body[-1]
    except (SyntaxError, ValueError, RecursionError, MemoryError, IndexError):
        return cell
    lines = cell.encode(errors="replace").split(b"\n")
    end = (last.end_lineno or last.lineno) - 1
    if not isinstance(last, ast.Expr) or lines[end][last.end_col_offset :].lstrip().startswith(b";"):
        return cell
    lines[end] = lines[end][: last.end_col_offset] + b"))" + lines[end][last.end_col_offset :]
    start = lines[last.lineno - 1]
    lines[last.lineno - 1] = start[: last.col_offset] + b"__import__('sys').displayhook((" + start[last.col_offset :]
    return b"\n".join(lines).decode()


@dataclass
class Notebook:
    lines: list[str] = field(default_factory=list)
    python: str | None = None
    installs: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def _add_line(self, line: str) -> None:
        indent, text = line[: len(line) - len(line.lstrip())], line.strip()
        if timed := re.fullmatch(rf"%{_TRANSPARENT}\s+(?:-\w+\s*\d*\s+)*(.+)", text):
            self.lines.append(indent + timed[1])
        elif variable := re.fullmatch(r"%env\s+(\w+)[= ](.*)", text):
            self.lines.append(f"{indent}__import__('os').environ[{variable[1]!r}] = {variable[2]!r}")
        elif re.match(r"%[a-zA-Z]|![^=]|[\w.]+\?+$", text):
            if install := re.match(r"[%!](?:uv |python3? -m )?pip3? install ([^#]+)", text):
                words = shlex.split(install[1]) if install[1].count("'") % 2 == install[1].count('"') % 2 == 0 else []
                self.installs += [word for word in words if re.fullmatch(r"\w[\w.\[\],<>=!~*-]*(?<!\.txt)", word)]
            elif not text.startswith(("%matplotlib", "%load_ext", "%autoreload")):
                self.left_out.append(text)
            self.lines.append(f"{indent}pass  # {text}")
        else:
            self.lines.append(line)

    def add_cell(self, source: str) -> None:
        lines = source.strip("\n").split("\n")
        if lines[0].startswith("%%"):
            if not re.match(f"%%{_TRANSPARENT}", lines[0]):
                self.left_out.append(lines[0])
                return
            del lines[0]
        first = len(self.lines)
        try:
            # A line that merely starts like a magic, inside a string or a bracket, must stay.
            compile("\n".join(lines), "cell", "exec", dont_inherit=True)
            self.lines += lines
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            for line in lines:
                self._add_line(line)
        self.lines[first:] = [*showing_last_value("\n".join(self.lines[first:])).split("\n"), ""]

    @property
    def script(self) -> bytes:
        text = "\n".join(self.lines)
        shown = "import builtins; builtins.display = print\n" if re.search(r"\bdisplay\(", text) else ""
        return (shown + text).encode(errors="replace")


def read_notebook(name: str, data: bytes) -> Notebook:
    notebook = Notebook()
    try:
        content = json.loads(data)
        for cell in content["cells"]:
            if cell["cell_type"] == "code":
                notebook.add_cell("".join(cell["source"]))
        version = re.match(r"3\.\d+", content.get("metadata", {}).get("language_info", {}).get("version", ""))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{name} is not a Jupyter notebook of format 4") from None
    notebook.python = version[0] if version and int(version[0][2:]) >= OLDEST_MINOR else None
    return notebook

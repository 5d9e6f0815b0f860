"""Run the launcher's own script, such as torchrun, in a process that leaves fork servers behind."""

from __future__ import annotations

import os
import sys

from ..events import PROGRAMS
from .preloading import Preloader, parse_program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def run_launcher(request: dict[str, Any], preloader: Preloader, names: dict[str, Any]) -> None:
    """Run the launcher as its own process would. `names` are the globals of `__main__`."""
    program, *arguments = request["launcher"]
    paths = [f"{folder}/{program}" for folder in os.get_exec_path()]
    path = next(filter(os.path.isfile, paths), None)
    if not path:
        sys.exit(f"could not start the launcher: no package has the program {program}")
    sys.argv = [path, *arguments, PROGRAMS + "/shim.py"]
    sys.path[0] = os.path.dirname(path)
    names["__file__"] = path

    with open(path, "rb") as file:
        source = file.read()
    if b"python" not in source.partition(b"\n")[0]:
        os.execv(path, sys.argv)
    tree = parse_program(source, path)
    import_count = 0
    for statement in tree.body:
        if type(statement).__name__ not in ("Import", "ImportFrom"):
            break
        import_count += 1
    # Each launcher imports torch first. That is a step of its own, so that the server after it can serve a rank.
    tree.body.insert(0, parse_program(b"import torch", path).body[0])
    steps = [["torch"]] + [[f"{program}:{number}"] for number in range(import_count)]
    settings = request["fork"]
    preloader.begin(key=settings["launcher_key"], position=(request["run_number"], request["ranks"]), launcher=program)
    for code in preloader.pieces(tree, path, steps):
        exec(code, names)

"""Build a wheel from a candidate's sources, through the hooks of PEP 517."""

from __future__ import annotations

import base64
import importlib
import json
import os
import sys
import traceback

from . import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _build(request: dict[str, Any]) -> dict[str, Any]:
    sys.path[:0] = map(os.path.abspath, request["backend_path"])
    module, _, attributes = request["backend"].partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    if request["hook"] == "requires":
        return {"requires": list(getattr(backend, "get_requires_for_build_wheel", list)())}
    name = backend.build_wheel("/tmp")
    with open("/tmp/" + name, "rb") as wheel:
        return {"filename": name, "wheel": base64.b64encode(wheel.read()).decode()}


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    workspace.enter(request)
    os.environ.update(request["env"])
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with open("/tmp/build.log", "w+", errors="replace") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        try:
            result = _build(request)
        except BaseException as error:
            sys.stdout.flush()
            log.seek(0)
            result = {"error": log.read()[-1500:] + "".join(traceback.format_exception_only(type(error), error))}
    json.dump(result, answer)
    answer.flush()
    os._exit(0)

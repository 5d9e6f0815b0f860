import base64
import json
import subprocess
import sys
from pathlib import Path

from harness.inside.tools import bytecode


def ask(request):
    command = [sys.executable, "-I", "-S", "-c", Path(bytecode.__file__).read_text()]
    return subprocess.run(command, input=json.dumps(request) + "\n", capture_output=True, text=True)


def test_sources_become_unchecked_bytecode_and_templates_are_skipped():
    sources = {"site/a.py": b"x = 1", "site/template.py": b"{% if %}"}
    request = {"sources": {name: base64.b64encode(source).decode() for name, source in sources.items()}}
    answer, ready = ask(request).stdout.splitlines()
    ((path, pyc),) = json.loads(answer).items()
    assert path == f"/site/__pycache__/a.{sys.implementation.cache_tag}.pyc"
    assert base64.b64decode(pyc)[4:8] == b"\1\0\0\0"
    assert ready == "ready"


def test_a_base_image_with_another_python_is_refused():
    result = ask({"base": "2.7"})
    assert result.returncode == 1
    assert result.stderr.endswith(", not 2.7\n")

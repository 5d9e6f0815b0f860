"""A double stands in for the containers that compile."""

import base64
import json
from types import SimpleNamespace

import pytest

from harness.base.errors import MachineError
from harness.base.host.cache import Cache, in_memory_file
from harness.base.host.threads import Stop
from harness.containers.engines import Image
from harness.containers.images.compiler import Compiler

IMAGE = Image("x:raw", list)


class FakePool:
    """Gives each source back as its bytecode, unless it has a fixed answer."""

    def __init__(self, answer=None):
        self._answer = answer
        self.requests = []

    def ask(self, image, sandbox, command, request, **options):
        sources = json.loads(request[0]).get("sources", {})
        self.requests.append(sorted(sources))
        compiled = {f"__pycache__/{name[:-3]}.cpython-312.pyc": source for name, source in sources.items()}
        return SimpleNamespace(line=self._answer or json.dumps(compiled))


def compiler_on(pool, tmp_path):
    return Compiler(pool, Cache(tmp_path / "cache", Stop()), cores=1)


def test_a_second_release_compiles_only_the_files_that_differ(tmp_path):
    pool = FakePool()
    compiler = compiler_on(pool, tmp_path)
    for key in ("1", "2"):
        tree = compiler.bytecode(
            IMAGE, [in_memory_file("same.py", "x"), in_memory_file("changed.py", key)], package="w", key=key
        )
    assert pool.requests == [["changed.py", "same.py"], ["changed.py"]]
    assert [file.read() for file in tree.files()] == [b"2", b"x"]


def test_tests_and_data_are_not_compiled(tmp_path):
    pool = FakePool()
    files = [in_memory_file(name, "") for name in ("core.py", "w/tests/test_core.py", "data.txt")]
    compiler_on(pool, tmp_path).bytecode(IMAGE, files, package="w", key="1")
    assert pool.requests == [["core.py"]]


def test_sources_go_in_batches_of_a_mebibyte_with_the_largest_first(tmp_path):
    pool = FakePool()
    files = [
        in_memory_file("a.py", bytes(300_000)),
        in_memory_file("b.py", bytes(900_000)),
        in_memory_file("c.py", bytes(400_000)),
    ]
    compiler_on(pool, tmp_path).bytecode(IMAGE, files, package="w", key="1")
    assert pool.requests == [["b.py"], ["a.py", "c.py"]]


def test_a_container_cannot_write_outside_the_folder(tmp_path):
    pool = FakePool(json.dumps({"../escaped": base64.b64encode(b"x").decode()}))
    compiler_on(pool, tmp_path).finish_base(IMAGE, "3.12", tmp_path / "root")
    assert list(tmp_path.rglob("escaped")) == [tmp_path / "root/escaped"]


def test_an_unreadable_answer_is_an_infrastructure_error(tmp_path):
    with pytest.raises(MachineError, match="cannot be read"):
        compiler_on(FakePool("no JSON"), tmp_path).finish_base(IMAGE, "3.12", tmp_path / "root")

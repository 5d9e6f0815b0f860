"""How a build is asked for, repeated and cached. Doubles stand in for the locker and the executor."""

import base64
import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from support.index import wheel

from harness.base.errors import MachineError, Untestable
from harness.base.model.lock import Base, Lock
from harness.base.model.request import Request
from harness.environments.builds import WheelBuilder, builder
from harness.environments.builds.project import SourceTree
from harness.sources.clients import Sources

BASE = Base(kind="registry", python="3.12.0", arch="x86_64", digest="sha256:" + "0" * 64, size=0)
REQUEST = Request(requirements=(), python="3.12", base=BASE, arch="x86_64", variant="cpu", as_of="release")
FILES = {"pyproject.toml": b'[build-system]\nrequires = ["backend"]'}
PROJECT = SourceTree("widget", FILES)
FILENAME, CONTENT = wheel("widget", "1.0")
BUILT = {"filename": FILENAME, "wheel": base64.b64encode(CONTENT).decode(), "written": {"_version.py": "MQ=="}}


class FakeBuildMachine:
    """A locker that notes each request, and an executor that gives the answers in turn."""

    capacity = 1

    def __init__(self):
        self.answers = []
        self.requests = []

    def lock(self, request):
        self.requests.append(request)
        return Lock(inputs="", subject="", resolved="", cutoff=None, variant="cpu", wheels=(), base=BASE)

    def announce(self, locks):
        pass

    def run(self, job):
        return SimpleNamespace(answers=[json.dumps(self.answers.pop(0))])


@pytest.fixture
def machine():
    return FakeBuildMachine()


@pytest.fixture
def builds(machine, tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path))
    monkeypatch.setattr(builder, "Locker", lambda *_: machine)
    return WheelBuilder(Sources(), machine)


def test_the_same_files_are_built_once(builds, machine):
    machine.answers = [BUILT]
    wheels = [builds.build_checkout(PROJECT, "1.0", REQUEST, None) for _ in range(2)]
    assert wheels == [(FILENAME, CONTENT), (FILENAME, CONTENT)]


def test_a_build_in_place_also_returns_what_it_wrote(builds, machine):
    machine.answers = [BUILT]
    assert builds.build_editable(PROJECT, "digest", "1.0", REQUEST) == ((FILENAME, CONTENT), {"_version.py": b"1"})


def test_what_the_backend_asks_for_is_added(builds, machine):
    machine.answers = [{"requires": ["cython"]}, BUILT]
    builds.build_checkout(PROJECT, "1.0", REQUEST, None)
    assert [request.requirements for request in machine.requests] == [("backend",), ("backend", "cython")]


def test_a_build_that_misses_a_compiler_is_tried_again_with_one(builds, machine):
    machine.answers = [{"log": "No such file or directory: 'gcc'"}, BUILT]
    builds.build_checkout(PROJECT, "1.0", REQUEST, None)
    assert [request.system for request in machine.requests] == [(), ("compiler",)]


def test_a_repositorys_commit_gets_ccache_and_the_git_that_it_asks(builds, machine):
    machine.answers = [BUILT]
    project = SourceTree(
        "widget", FILES | {"fast.c": b"", "setup.py": b"import versioneer"}, repository_key="repository"
    )
    builds.build_checkout(project, "1.0", REQUEST, None)
    assert machine.requests[0].system == ("ccache", "compiler", "git")


@pytest.mark.parametrize(
    ("year", "cutoff"), [(2024, "2024-06-02T00:00:00Z"), (2020, "2024-03-30T00:00:00Z"), (2999, None)]
)
def test_build_requirements_are_those_of_the_sources_date_but_not_older_than_the_python(builds, machine, year, cutoff):
    machine.answers = [BUILT]
    builds.build_checkout(PROJECT, "1.0", REQUEST, datetime(year, 6, 1, tzinfo=UTC))
    assert machine.requests[0].cutoff == cutoff


@pytest.mark.parametrize(
    ("answer", "detail"),
    [
        ({"log": "fatal error: zlib.h: No such file"}, r"It lacks zlib\.h"),
        ({"requires": ["backend"]}, "keeps asking for more"),
        (BUILT | {"filename": f"../{FILENAME}"}, "no wheel with a valid name"),
        (BUILT | {"filename": "widget.whl"}, "no wheel with a valid name"),
    ],
)
def test_a_failed_build_is_untestable(builds, machine, answer, detail):
    machine.answers = [answer]
    with pytest.raises(Untestable, match=detail):
        builds.build_checkout(PROJECT, "1.0", REQUEST, None)


@pytest.mark.parametrize("log", ["No space left on device", "g++: Killed signal terminated program cc1plus"])
def test_a_build_that_runs_out_of_room_is_no_verdict(builds, machine, log):
    machine.answers = [{"log": log}]
    with pytest.raises(MachineError, match="ran out of memory or space"):
        builds.build_checkout(PROJECT, "1.0", REQUEST, None)

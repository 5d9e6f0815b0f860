"""The lock that a candidate gets. Nothing is resolved or run."""

from types import SimpleNamespace

import pytest
from support.index import wheel
from support.made_up import entry

from harness.base.errors import InputError, Untestable
from harness.base.model.lock import Base, Lock, Wheel, WheelFile
from harness.base.model.request import Request
from harness.environments.candidates.candidate import Candidate, compiled_modules_of
from harness.environments.candidates.protocol import CandidateCode

CELL = entry("1.0", "B").but()
BASE = Base(kind="registry", python="3.12.0", arch="x86_64", digest="sha256:" + "0" * 64, size=0)
WHEELS = tuple(Wheel(name=name, version="1.0", filename="", sha256=name) for name in ("dep", "widget"))
LOCK = Lock(inputs="", subject="widget", resolved="", cutoff=None, variant="cpu", wheels=WHEELS, base=BASE)


class FakeLocks:
    def __init__(self):
        self.resolved = []

    def lock(self, cell, trial):
        return LOCK

    def request(self, cell, trial):
        return Request(requirements=("widget==1.0",), python="3.12", arch="x86_64", variant="cpu", as_of="release")

    def resolve(self, request):
        self.resolved.append(request)
        return LOCK


@pytest.fixture
def tools():
    return SimpleNamespace(locks=FakeLocks())


def candidate_of(name="widget", expected=(), like=None, **contents):
    file = WheelFile(*wheel(name, "2.0", **contents))
    return Candidate(CandidateCode("fix", lambda *_: file), set(expected), like)


def test_only_the_subject_changes_if_the_lock_meets_its_requirements(tools):
    lock = candidate_of(requires=["dep>=1", "other; os_name == 'nt'"]).apply_to(tools, CELL, None).lock
    assert lock.versions == {"dep": "1.0", "widget": "2.0"}
    assert tools.locks.resolved == []


@pytest.mark.parametrize("requirement", ["dep>=2", "dep[fast]", "other"])
def test_a_requirement_that_may_be_unmet_is_resolved_with_the_other_versions_kept(tools, requirement):
    candidate_of(requires=[requirement]).apply_to(tools, CELL, None)
    (request,) = tools.locks.resolved
    assert request.requirements == (requirement,)
    assert request.held == {"dep": "1.0", "widget": "1.0"}


def test_a_candidate_with_anothers_dependencies_loses_its_bounds_on_them(tools):
    candidate_of(requires=["dep>=2", "other>1"], like=candidate_of()).apply_to(tools, CELL, None)
    assert tools.locks.resolved[0].requirements == ("dep==1.0", "dep", "other>1")


def test_a_missing_compiled_module_is_named(tools):
    candidate = candidate_of(expected=["widget.kept", "widget.lost"], files={"widget/kept.abi3.so": ""})
    assert candidate.apply_to(tools, CELL, None).missing_modules == ("widget.lost",)


def test_bundled_libraries_are_no_compiled_modules():
    names = ["widget/_fast.cpython-312-x86_64-linux-gnu.so", "widget.libs/libz.so", "1f2e__mypyc.abi3.so"]
    file = WheelFile(*wheel("widget", "1.0", files=dict.fromkeys(names, "")))
    assert compiled_modules_of(file) == {"widget._fast"}


def test_a_wheel_of_another_package_is_bad_input(tools):
    with pytest.raises(InputError, match="not a wheel of the subject, widget"):
        candidate_of("gadget").apply_to(tools, CELL, None)


def test_a_wheel_for_another_python_is_untestable(tools):
    with pytest.raises(Untestable, match=r"does not fit Python 3\.12"):
        candidate_of(tag="cp39-cp39-manylinux2014_x86_64").apply_to(tools, CELL, None)


def test_a_file_that_only_has_a_wheels_name_is_refused_at_once(tmp_path):
    (tmp_path / "widget-1-py3-none-any.whl").write_text("no zip")
    with pytest.raises(InputError, match="is not a wheel"):
        Candidate.read(tmp_path / "widget-1-py3-none-any.whl", None)

"""How a job is prepared and sent. A double stands in for the engine."""

import json
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.lab import Notices
from support.made_up import returned, run

from harness.base.errors import MachineError
from harness.base.model.lock import Base, Lock, Wheel
from harness.base.model.sandbox import Machine, Sandbox
from harness.base.model.values import to_json
from harness.containers.executors import local
from harness.containers.executors.job import Job, JobStep
from harness.sources.clients import Sources

BASE = Base(kind="registry", python="3.12.0", arch="x86_64", digest="sha256:" + "0" * 64, size=40_000_000)
SANDBOX = Sandbox(memory=1, cpus=4, pids=64, tmp=1, shm=1)


def lock_of(**sizes):
    wheels = tuple(
        Wheel(name=name, version="1", filename=f"{name}-1-py3-none-any.whl", sha256=name * 64, size=size)
        for name, size in sizes.items()
    )
    return Lock(inputs="", subject="a", resolved="", cutoff=None, variant="cpu", wheels=wheels, base=BASE)


def step(name, **changes):
    return replace(JobStep(lock=lock_of(), sandbox=SANDBOX, request={"name": name}, seconds=60), **changes)


class FakeEngine:
    """Answers a request with `answers[name]`, or else with its name. The check of the watchers has no name."""

    machine = Machine(engine="docker", version="1", arch="x86_64", kernel="", cpus=2, memory=1 << 40, gpus=("0",))
    slowness = None

    def __init__(self):
        self.free_bytes = None
        self.has_images = False
        self.answers = {None: to_json(run(returned()))}
        self.runs = {}

    def free_space(self):
        return self.free_bytes

    def has(self, name):
        return self.has_images

    def ensure(self, image):
        pass

    @contextmanager
    def start(self, image, sandbox, command):
        def ask(pieces, seconds):
            line, _, archive = b"".join(pieces).partition(b"\n")
            request = json.loads(line)
            name = request.get("name")
            self.runs[name] = SimpleNamespace(request=request, archive=archive, sandbox=sandbox, command=command)
            return self.answers.get(name) or name.encode()

        yield SimpleNamespace(ask=ask, is_ready=False, image_id="id", mounted=True)

    def close(self):
        pass


@pytest.fixture
def fake_engine():
    return FakeEngine()


@pytest.fixture
def executor(fake_engine, tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path))
    monkeypatch.setattr(local, "open_engine", lambda name, sources: fake_engine)
    executor = local.LocalExecutor(Sources(progress=Notices()), "auto", None)
    yield executor
    executor.close()


def test_a_download_is_announced_with_what_it_holds(executor):
    executor.announce([lock_of(a=1_000_000, b=2_000_000), lock_of(b=2_000_000)])
    assert executor.sources.progress.said == ["Downloading 43.0 MB: 2 wheels and 1 Python base image."]


def test_later_downloads_are_announced_only_if_large_and_without_what_was_counted(executor):
    executor.announce([lock_of(a=1)])
    executor.announce([lock_of(a=1, b=1)])
    executor.announce([lock_of(a=1, c=20_000_000)])
    assert executor.sources.progress.said[1:] == ["Downloading 20.0 MB: 1 wheel."]


def test_nothing_is_downloaded_for_an_image_that_the_engine_has(executor, fake_engine):
    fake_engine.has_images = True
    assert executor.count_disk_needs([lock_of(a=1)]) == (0, "", 0)


@pytest.mark.parametrize(
    ("cache_free", "engine_free", "problem"),
    [
        (200_000_000, None, "280.0 MB of disk for the cache"),
        (10**12, 150_000_000, "200.0 MB of disk for the images"),
        # With the same free space, the two are on one disk, which must hold the download and the images.
        (300_000_000, 300_000_000, "480.0 MB of disk for the images"),
    ],
)
def test_what_cannot_fit_is_refused(executor, fake_engine, monkeypatch, cache_free, engine_free, problem):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=cache_free))
    fake_engine.free_bytes = engine_free
    with pytest.raises(MachineError, match=f"{problem}.*then run the command again$"):
        executor.announce([lock_of(a=100_000_000)])


@pytest.mark.parametrize(("gpus", "expected"), [(1, None), (2, "it needs 2 GPUs, and docker offers 1 here")])
def test_a_lack_of_gpus_is_explained(executor, gpus, expected):
    assert executor.lacks_gpus(gpus) == expected


@pytest.mark.parametrize("mode", [{}, {"in_turn": True, "alone": True}])
def test_answers_come_in_the_order_of_the_steps(executor, mode):
    result = executor.run(Job(steps=(step("a"), step("b"), step("c")), files={}, **mode))
    assert result.answers == (b"a", b"b", b"c")
    assert result.mounted == (0, 1, 2)


def test_a_step_gets_the_jobs_files_and_no_more_cores_than_there_are(executor, fake_engine):
    executor.run(Job(steps=(step("a"),), files={"bug.py": b"pass"}, archive=b"a tar"))
    sent = fake_engine.runs["a"]
    assert sent.request["files"] == {"bug.py": "cGFzcw=="}
    assert (sent.request["archive_size"], sent.archive) == (5, b"a tar")
    assert sent.request["limits"]["cpus"] == 2


@pytest.mark.parametrize(
    ("changes", "arguments"),
    [
        ({}, ["-S", "/opt/repro/supervisor.py", "--stay"]),
        ({"gpus": 1}, ["-S", "/opt/repro/supervisor.py"]),
        ({"sandbox": replace(SANDBOX, pids=63)}, ["-S", "/opt/repro/supervisor.py"]),
        ({"request": {"name": "a", "services": ["redis"]}}, ["-S", "/opt/repro/supervisor.py"]),
        ({"program": "build"}, ["/opt/repro/build.py"]),
    ],
)
def test_only_a_plain_run_keeps_its_container(executor, fake_engine, changes, arguments):
    executor.run(Job(steps=(step("a", **changes),), files={}))
    assert fake_engine.runs["a"].command == ["python3", *arguments]


def test_only_a_step_that_asks_for_a_gpu_gets_one(executor, fake_engine):
    executor.run(Job(steps=(step("cuda", gpus=1), step("cpu")), files={}))
    assert fake_engine.runs["cuda"].sandbox.gpus == ("0",)
    assert fake_engine.runs["cpu"].sandbox.gpus == ()


def test_the_set_up_steps_files_go_to_the_other_steps_and_not_into_its_answer(executor, fake_engine):
    fake_engine.answers["set-up"] = b'{"ending": "finished", "parcel": "its files"}'
    result = executor.run(Job(steps=(step("a"),), files={}, first=step("set-up")))
    assert fake_engine.runs["a"].request["parcel"] == "its files"
    assert result.first == b'{"ending": "finished"}'


def test_a_set_up_step_that_returns_no_files_ends_the_job(executor, fake_engine):
    fake_engine.answers["set-up"] = b'{"parcel": null}'
    assert executor.run(Job(steps=(step("a"),), files={}, first=step("set-up"))).answers == ()


def test_an_unreadable_set_up_answer_gives_no_verdict(executor):
    with pytest.raises(MachineError, match="could not be read"):
        executor.run(Job(steps=(step("a"),), files={}, first=step("no JSON")))


def test_watchers_that_noticed_nothing_in_their_check_are_reported(executor):
    assert "threads" in executor.run(Job(steps=(step("a"),), files={})).blind


def test_a_check_of_the_watchers_that_does_not_finish_is_an_error(executor, fake_engine):
    fake_engine.answers[None] = b"no JSON"
    with pytest.raises(MachineError, match="did not finish"):
        executor.run(Job(steps=(step("a"),), files={}))

import secrets
from contextlib import contextmanager

import pytest
from support.lab import processes_named, wait_for

from harness.base.errors import MachineError
from harness.base.model.sandbox import Sandbox
from harness.containers.engines import Image, Pool
from harness.containers.engines.container import NoReply
from harness.pipeline.runner import open_runner
from harness.pipeline.session import Session
from harness.recipes import load_recipe

COUNTS = """
import sys
for number, line in enumerate(sys.stdin):
    if line == "fail\\n":
        sys.exit("no such request")
    print(number, "ready", sep="\\n", flush=True)
"""
SANDBOX = Sandbox(memory=1 << 30, cpus=1, pids=9, tmp=4096, shm=4096)


@pytest.mark.parametrize("engine", ["docker", "bubblewrap"], indirect=True)
def test_a_container_serves_its_group_alone_and_is_replaced_when_it_dies(lab, engine, monkeypatch):
    recipe = load_recipe(lab.recipe())
    marker = secrets.token_hex()
    with Session(lab.options()) as session:
        runner = open_runner(session, recipe, session.folder_of(recipe))
        image = session.local.builder.image(runner.lock(runner.plan.cells[0]))
        pool = Pool(session.local.engine, most_idle=4)

        def ask(group, request=b"count\n"):
            return int(
                pool.ask(image, SANDBOX, ["python3", "-c", COUNTS, marker], [request], seconds=60, group=group).line
            )

        assert [ask(group) for group in ("a", "a", "b", "", "", "a")] == [0, 1, 0, 0, 0, 2]
        for process in processes_named(marker):
            if process.info["cmdline"][0] == "python3":
                process.kill()
        assert ask("a") == 0
        with pytest.raises(MachineError, match="without a report: no such request"):
            ask("a", b"fail\n")
        monkeypatch.setattr("harness.containers.engines.pool._IDLE_SECONDS", 0.1)
        assert ask("b") == 0
        wait_for(lambda: not processes_named(marker), 20)


class FakeContainer:
    image_id = "id"
    mounted = False

    def __init__(self, number):
        self.number = number
        self.is_ready = True
        self.is_dead = False

    def ask(self, request, seconds):
        if self.is_dead:
            raise NoReply("it was killed")
        self.is_ready = request != "last"
        return self.number


class FakeEngine:
    """Its containers answer with their number, counting from 1."""

    def __init__(self):
        self.started = []
        self.removed = []

    @contextmanager
    def start(self, image, sandbox, command):
        container = FakeContainer(len(self.started) + 1)
        self.started.append(container)
        try:
            yield container
        finally:
            self.removed.append(container.number)


@pytest.fixture
def fake_engine():
    return FakeEngine()


@pytest.fixture
def pool(fake_engine):
    pool = Pool(fake_engine, most_idle=2)
    yield pool
    pool.close()


def answering_container(pool, group, request="", image="x:cell"):
    return pool.ask(Image(image, list), SANDBOX, ["program"], request, seconds=60, group=group).line


def test_only_the_same_group_and_image_share_a_container(pool):
    assert [answering_container(pool, group) for group in ("a", "b", "a", "", "")] == [1, 2, 1, 3, 4]
    assert answering_container(pool, "a", image="x:other") == 5


def test_a_container_that_is_not_ready_for_more_is_removed(pool, fake_engine):
    answering_container(pool, "a", "last")
    assert fake_engine.removed == [1]


def test_a_container_that_died_while_idle_is_replaced(pool, fake_engine):
    answering_container(pool, "a")
    fake_engine.started[0].is_dead = True
    assert answering_container(pool, "a") == 2
    assert fake_engine.removed == [1]


def test_a_full_pool_removes_the_container_that_was_idle_longest(pool, fake_engine):
    for group in ("a", "b", "a", "c"):
        answering_container(pool, group)
    assert fake_engine.removed == [2]


def test_a_closed_pool_keeps_no_container(pool, fake_engine):
    answering_container(pool, "a")
    pool.close()
    answering_container(pool, "b")
    assert fake_engine.removed == [1, 2]

import secrets

import pytest
from support.lab import processes_named, wait_for

from harness.base.errors import MachineError
from harness.base.model.sandbox import Sandbox
from harness.containers.engines import Pool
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
BOX = Sandbox(memory=1 << 30, cpus=1, pids=9, tmp=4096, shm=4096)


@pytest.mark.parametrize("engine", ["docker", "bubblewrap"], indirect=True)
def test_a_container_serves_its_group_alone_and_is_replaced_when_it_dies(lab, engine, monkeypatch):
    recipe, marker = load_recipe(lab.recipe()), secrets.token_hex()
    with Session(lab.options()) as session:
        runner = open_runner(session, recipe, session.folder_of(recipe))
        image, pool = session.local.builder.image(runner.lock(runner.plan.cells[0])), Pool(session.local.engine, 4)

        def ask(group, request=b"count\n"):
            return int(pool.ask(image, BOX, ["python3", "-c", COUNTS, marker], [request], seconds=60, group=group).line)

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

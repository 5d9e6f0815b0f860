"""doctor and prune."""

import os
import subprocess
import sys
from textwrap import dedent

from support.lab import BAD, closed_port, lingering, share_bases, wait_for


def test_doctor_says_what_works_and_how_to_fix_the_rest(lab, monkeypatch):
    printed = lab.repro("doctor").stdout
    assert "ok    package index" in printed and "runs that need CUDA are reported as untestable" in printed
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{closed_port()}")
    assert "FAIL  docker" in lab.repro("doctor", "--engine", "docker", status=3).stdout


def test_prune_takes_the_text_of_issues_too(desk, github, monkeypatch):
    cache = desk.folder / "cache"
    monkeypatch.setenv("REPRO_CACHE", str(cache))
    github.open("A private idea.")

    def files_with_the_text():
        return [path for path in cache.rglob("*") if path.is_file() and b"A private idea" in path.read_bytes()]

    desk.repro("triage", github.address)
    assert files_with_the_text()
    desk.repro("prune")
    assert not files_with_the_text()


def test_prune_frees_ours_and_only_ours(lab, docker, request, monkeypatch):
    image_of_another_cache = lab.cell().evidence.image
    name = f"repro-test-{os.getpid()}"
    monkeypatch.setenv("REPRO_IMAGE_NAME", name)
    cache = request.getfixturevalue("own_cache")
    code, running = lingering(100)
    lab.releases({"2.0": code + BAD})
    lab.recipe(matrix={"widget": "2.0"}, timeout=200)
    foreign = lab.write("cache/holiday.jpg", "not ours")
    process = lab.start("matrix", "bug")
    (sleeper,) = wait_for(running)
    assert "another repro command" in lab.repro("prune", status=3).stderr
    sleeper.kill()
    process.communicate()
    assert lab.verdicts()["2.0"] == "reproduced"
    monkeypatch.setenv("REPRO_MOUNT", "never")
    lab.cell("raise ValueError", matrix={"widget": "1.0"})
    assert "would free" in lab.repro("prune", "--dry-run").stdout and docker.images.list(name)
    printed = lab.repro("prune").stdout
    assert "images: 2 stage" in printed and "images: 1 cell" in printed
    assert not docker.images.list(name) and docker.images.get(image_of_another_cache)
    assert [path for path in cache.rglob("*") if path.is_file() and path.stat().st_size] == [foreign]


def test_prune_leaves_an_image_that_another_cache_uses(lab, docker, own_cache, monkeypatch):
    name = f"repro-shared-{os.getpid()}"
    monkeypatch.setenv("REPRO_IMAGE_NAME", name)
    image = lab.cell().evidence.image
    other = lab.folder / "other"
    share_bases(own_cache, other)
    with monkeypatch.context() as patch:
        patch.setenv("REPRO_CACHE", str(other))
        assert lab.matrix().entries[0].evidence.image == image
    lab.repro("prune")
    assert docker.images.get(image)
    monkeypatch.setenv("REPRO_CACHE", str(other))
    lab.repro("prune")
    assert not docker.images.list(name)


def test_prune_works_after_a_kill_under_another_host_name(desk, monkeypatch):
    cache = desk.folder / "cache"
    monkeypatch.setenv("REPRO_CACHE", str(cache))
    killed = """
        import os, pathlib, socket
        socket.gethostname = lambda: "another-runner"
        from harness.base.host.cache import Cache
        from harness.base.host.threads import Stop
        with Cache(pathlib.Path("cache"), Stop()).in_use():
            os.kill(os.getpid(), 9)
    """
    subprocess.run([sys.executable, "-c", dedent(killed)])
    assert list((cache / "scratch").iterdir())
    desk.repro("prune")
    assert not list((cache / "scratch").iterdir())

import gzip
import hashlib
import json
import os
import secrets
import subprocess

import pytest
import requests
from support.index import wheel
from support.lab import BAD, GOOD, accepts, closed_port, wait_for

from harness.containers.engines import archive
from harness.containers.images.compiler import Compiler
from harness.sources.clients import Sources


def test_a_second_invocation_fetches_and_builds_nothing_and_runs_everything(lab, relay):
    lab.releases({"1.0": BAD, "2.0": GOOD})
    lab.recipe(runs=2)
    lab.matrix()
    lab.index.requests.clear()
    relay.requests.clear()
    lab.notices.said.clear()
    # With more than one job, how many containers a cell's runs take depends on which cores are free.
    assert [len(entry.evidence.runs) for entry in lab.matrix(jobs=1).entries] == [4, 4]
    assert not any("/files/" in request for request in lab.index.requests) and not lab.notices.said
    assert not relay.builds
    assert sum("/containers/create" in request for request in relay.requests) == 2, "one for each cell"


def test_the_download_is_announced_and_a_dry_run_writes_nothing(lab):
    lab.releases({"1.0": f"{BAD}# {secrets.token_hex()}"})
    lab.recipe()
    assert "to download" in lab.repro("matrix", "bug", "--dry-run").stdout
    assert not (lab.folder / "results").exists()
    lab.matrix()
    assert "Downloading" in lab.notices


def test_a_candidate_is_not_announced_as_a_download(lab):
    lab.cell()
    name, content = wheel("widget", "1.1", f"{GOOD}# {secrets.token_hex()}")
    (lab.folder / name).write_bytes(content)
    assert "Downloading" not in lab.repro("check", "bug", name).stderr


def test_releases_share_the_bytecode_of_a_file_with_the_same_name_and_content(lab, monkeypatch):
    compiled = []
    ask = Compiler._ask
    mark = f"# {secrets.token_hex()}\n"

    def counting(self, image, root, request):
        compiled.extend(os.path.basename(name) for name in request.get("sources", ()) if "/widget/" in name)
        ask(self, image, root, request)

    monkeypatch.setattr(Compiler, "_ask", counting)
    for version, code, moved in (("1.0", BAD, "old"), ("2.0", GOOD, "new")):
        files = {"widget/same.py": mark + GOOD, f"widget/{moved}.py": mark + GOOD}
        lab.index.publish("widget", version, f"from . import same, {moved} as moved\n{code}", files=files)
    probe = """
        import os, widget
        for module in (widget, widget.same, widget.moved):
            assert os.path.exists(module.__cached__) and module.work.__code__.co_filename == module.__file__
        widget.work()
    """
    lab.recipe(probe)
    assert [entry.verdict for entry in lab.matrix().entries] == ["reproduced", "not-reproduced"]
    assert sorted(compiled) == ["__init__.py", "__init__.py", "new.py", "old.py", "same.py"]


def test_torch_is_stored_once_under_every_version_and_recipe(lab, docker, monkeypatch):
    monkeypatch.setenv("REPRO_MOUNT", "never")
    lab.publish_launcher()
    lab.releases({"1.0": BAD, "2.0": GOOD})
    lab.recipe(pins={"torch": "2.0"})
    lab.recipe(name="other", pins={"torch": "*"}, matrix={"widget": "2.0"})
    entries = [*lab.matrix(name="bug").entries, *lab.matrix(name="other").entries]
    images = [docker.images.get(entry.evidence.image).attrs for entry in entries]
    assert len({tuple(image["RootFS"]["Layers"][:-1]) for image in images}) == 1
    assert {image["Config"]["User"] for image in images} == {"65532:65532"}
    assert len(list(lab.folder.glob("results/bug/dockerfiles/*.Dockerfile"))) == 2


def test_a_cuda_cell_without_a_gpu_downloads_nothing_but_its_image_can_be_built(lab):
    lab.publish_launcher()
    entry = lab.cell(variant="cuda", pins={"torch": "2.0"})
    assert (entry.verdict, entry.reason) == ("untestable", "no-gpu")
    assert not any("/files/" in request for request in lab.index.requests)
    code = "import os, torch; print(os.environ['REPRO_VARIANT'])"
    assert lab.repro("shell", "bug", "1.0", "--", "python", "-c", code).stdout == "cuda\n"


def test_the_assembled_base_behaves_like_the_official_one(lab, shell_tools):
    probe = """
        import ctypes.util, getpass, locale, os, socket, sqlite3, ssl, subprocess, time, zoneinfo
        assert ctypes.util.find_library("c") and getpass.getuser() and zoneinfo.ZoneInfo("Asia/Tokyo")
        assert socket.getservbyname("http") == 80 and ctypes.CDLL("libcrypt.so.1") and ctypes.CDLL("libgomp.so.1")
        assert time.localtime(0).tm_hour == 9 and locale.setlocale(locale.LC_ALL, "") == "C.UTF-8"
        subprocess.run("/usr/bin/env python -V | sed s/P/p/ | grep python", shell=True, check=True)
        assert os.path.exists(ssl.__cached__) and os.path.exists(__import__("widget").__cached__)
    """
    entry = lab.cell(probe, env={"TZ": "Asia/Tokyo"})
    assert entry.verdict == "not-reproduced", entry.detail


@pytest.fixture
def registry(lab, program):
    port = closed_port()
    config = f"version: 0.1\nstorage: {{filesystem: {{rootdirectory: blobs}}}}\nhttp: {{addr: '127.0.0.1:{port}'}}\n"
    command = [program("docker-registry"), "serve", lab.write("registry.yml", config)]
    lab.started.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
    wait_for(lambda: accepts(port))
    return f"127.0.0.1:{port}"


def push_python(registry, comment=""):
    """The assembled base as library/python:3.12-slim. Returns its digest."""
    bases = Sources().bases
    url = f"http://{registry}/v2/library/python"
    base = bases.choose("3.12", os.uname().machine)
    layer = b"".join(archive.stream(bases.files(base)))

    def blob(kind, content):
        digest = "sha256:" + hashlib.sha256(content).hexdigest()
        place = requests.post(f"{url}/blobs/uploads/").headers["Location"]
        requests.put(place, params={"digest": digest}, data=content).raise_for_status()
        return {"mediaType": f"application/vnd.docker.{kind}", "size": len(content), "digest": digest}

    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[base.arch],
        "os": "linux",
        "comment": comment,
        "config": {"Env": [f"PYTHON_VERSION={base.python}"]},
        "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.docker.distribution.manifest.v2+json",
        "config": blob("container.image.v1+json", json.dumps(config).encode()),
        "layers": [blob("image.rootfs.diff.tar.gzip", gzip.compress(layer, 0, mtime=0))],
    }
    answer = requests.put(
        f"{url}/manifests/3.12-slim", json.dumps(manifest), headers={"Content-Type": manifest["mediaType"]}
    )
    return answer.headers["Docker-Content-Digest"]


def test_the_base_comes_from_a_registry_once_one_answers_and_keeps_its_digest(lab, registry, own_cache, monkeypatch):
    digest = push_python(registry)
    monkeypatch.setenv("REPRO_REGISTRY", f"127.0.0.1:{closed_port()}")
    assert lab.cell().evidence.base.startswith("conda-forge")
    assert "cannot be reached. Using a base image assembled from conda-forge" in lab.notices
    monkeypatch.setenv("REPRO_REGISTRY", registry)
    entry = lab.cell()
    assert (entry.verdict, entry.evidence.base, entry.evidence.base_digest) == (
        "reproduced",
        "python:3.12-slim",
        digest,
    )
    assert "The registry answers now" in lab.notices
    with monkeypatch.context() as meanwhile:
        meanwhile.setenv("REPRO_REGISTRY", "none")
        assert push_python(registry, "moved") != digest
    assert lab.matrix(results="elsewhere").entries[0].evidence.base_digest == digest
    assert f"--build-arg IMAGE={registry}/library/python" in lab.repro("export", "bug", "1.0").stdout
    assert f"FROM ${{IMAGE}}@{digest}" in (lab.folder / "bug-1.0/Dockerfile").read_text()


def test_a_registry_that_stalls_is_given_up_on(lab, monkeypatch):
    lab.index.faults["^/v2"] = "stall"
    monkeypatch.setenv("REPRO_REGISTRY", f"127.0.0.1:{lab.index.server_port}")
    assert lab.cell().verdict == "reproduced"
    assert "gave no answer in 4 s" in lab.notices


@pytest.mark.parametrize("engine", ["docker", "bubblewrap"], indirect=True)
def test_a_system_package_supplies_a_library_and_a_program(lab, engine, in_channel):
    in_channel("jq")
    probe = """
        import ctypes.util, subprocess, sys
        ctypes.CDLL(ctypes.util.find_library("onig"))
        print(subprocess.check_output(["jq", "-n", "1 + 1"], text=True), sys.executable)
    """
    assert lab.cell(probe, system=["jq"]).evidence.runs[0].ranks[0].stdout.split() == ["2", "/usr/local/bin/python3"]

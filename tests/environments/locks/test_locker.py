import pytest
from support.index import Index
from support.lab import BAD, GOOD, closed_port

from harness import RecordError


def test_a_saved_lock_is_reused_until_relock(lab):
    lab.index.publish("widget", "1.0", "from dep import work", requires=["dep"])
    lab.index.publish("dep", "1.0", BAD, day="2024-05-01")
    assert lab.cell().verdict == "reproduced"
    lab.index.publish("dep", "1.1", GOOD, day="2024-05-02")
    assert lab.matrix().entries[0].verdict == "reproduced"
    assert lab.matrix(relock=True).entries[0].verdict == "not-reproduced"
    assert "://" not in str(lab.locks())


def test_an_edited_lock_is_refused(lab):
    path = lab.folder / "results/bug/locks" / lab.cell().evidence.lock
    path.write_text(path.read_text().replace('"version": "1.0"', '"version": "1.0\\nRUN id"'))
    with pytest.raises(RecordError, match="damaged or was edited"):
        lab.matrix()


def test_a_yanked_release_counts_and_is_marked(lab):
    lab.index.publish("widget", "1.0", BAD, yanked=True)
    assert lab.cell().verdict == "reproduced"
    assert "1.0 (yanked)" in lab.stored_text()


def test_a_pinned_torch_that_is_cached_is_not_fetched_for_another_python(lab):
    lab.index.publish("widget", "1.0", BAD, day="2021-06-01")
    for python in ("cp38", "cp312"):
        lab.index.publish("torch", "2.0", f"BUILD = '{python}'", day="2021-01-01", tag=f"{python}-none-any")
    lab.cell(pins={"torch": "2.0"}, python="3.12")
    assert lab.cell(pins={"torch": "2.0"}, python="auto").python == "3.12"
    assert not [path for path in lab.index.requests if "cp38" in path]


def test_torch_comes_from_the_cpu_index_when_that_answers(lab, monkeypatch, request):
    lab.index.publish("nvidia-runtime", "1.0")
    lab.index.publish("torch", "2.0", "BUILD = 'cuda'", requires=["nvidia-runtime"])
    cpu = Index()
    request.addfinalizer(cpu.close)
    cpu.dates = False
    for version in ("1.13+cpu", "2.0+cpu", "3.0+cpu"):
        cpu.publish("torch", version, f"BUILD = '{version}'")

    def build(url):
        monkeypatch.setenv("REPRO_TORCH_INDEX", url)
        entry = lab.cell("import torch; print(torch.BUILD, end='')", pins={"torch": "*"})
        return entry.evidence.runs[0].ranks[0].stdout, entry.evidence.torch

    assert build(f"http://127.0.0.1:{closed_port()}") == ("cuda", "the package index's build")
    assert "Using the package index's torch" in lab.notices
    assert build(cpu.url) == ("2.0+cpu", "the build of PyTorch's CPU index")
    assert "CPU index answers now" in lab.notices
    assert ["torch", "widget"] in [[wheel["name"] for wheel in lock["wheels"]] for lock in lab.locks()]
    cpu.faults["."] = "stall"
    assert lab.matrix(relock=True).entries[0].evidence.torch == "the package index's build"

"""With the real torch and accelerate: `make test-torch`."""

import shutil

import pytest
import yaml
from support.lab import ROOT

pytestmark = pytest.mark.torch


def int64_mean(lab, **changes):
    keys = yaml.safe_load((ROOT / "recipes/int64_mean.yaml").read_text())
    keys |= {"matrix": {"accelerate": "1.15.0"}, "variant": "cpu", "workarounds": {}, **changes}
    lab.write("recipes/bug.yaml", yaml.safe_dump(keys))
    shutil.copy(ROOT / "recipes/int64_mean.py", "recipes")


@pytest.mark.parametrize("launcher", ["torchrun:2", "accelerate:2"])
def test_two_ranks_on_a_cpu_reproduce_int64_mean(public_lab, launcher):
    int64_mean(public_lab, launcher=launcher)
    (entry,) = public_lab.matrix().entries
    assert (entry.verdict, entry.reproduced) == ("reproduced", 3), entry.detail
    assert [run.forked for run in entry.evidence.runs] == [False, True, True]
    assert [(rank.outcome, rank.backend) for rank in entry.evidence.runs[0].ranks] == [("raised", "gloo")] * 2
    assert [control.run.ranks[0].value for control in entry.evidence.controls] == ["[30]", "[15.0]"]


def test_dataloader_workers_work(public_lab):
    source = """
        import torch
        def probe():
            for start in ("fork", "spawn"):
                loader = torch.utils.data.DataLoader(torch.arange(8), 4, num_workers=2, multiprocessing_context=start)
                assert sum(batch.sum() for batch in loader) == 28
    """
    public_lab.write("recipes/loading.py", source)
    int64_mean(public_lab, probe="loading.py:probe", launcher="python", controls=[], runs=1)
    assert public_lab.matrix().entries[0].verdict == "not-reproduced"


def test_the_cuda_image_holds_a_cuda_torch(public_lab):
    int64_mean(public_lab, variant="cuda")
    code = "import torch; print(bool(torch.version.cuda), torch.distributed.is_nccl_available())"
    assert public_lab.repro("shell", "bug", "1.15.0", "--", "python", "-c", code).stdout == "True True\n"

"""With the real torch: `make test-torch`."""

import shutil
from pathlib import Path

import pytest
import yaml
from support.lab import ROOT
from support.real_torch import TORCH, torch_cell

pytestmark = pytest.mark.torch


def cell(lab, source, **keys):
    return torch_cell(lab, source, **{"variant": "cuda-sim", "symptom": {"raises": "Exception"}, **keys})


def test_torch_behaves_as_on_two_gpus(public_lab):
    source = Path(__file__).with_name("cuda_behaviour.py").read_text()
    pins = {"safetensors": "*", "numpy": "*"}
    entry = cell(public_lab, source, probe="bug.py::*", launcher="torchrun:2", pins=pins, timeout=240)
    assert entry.verdict == "not-reproduced", entry.detail


def test_the_shipped_fsdp_bug_reproduces_in_forked_runs_too(public_lab):
    keys = yaml.safe_load((ROOT / "recipes/fsdp_resume.yaml").read_text())
    keys |= {"matrix": {"accelerate": "1.12.0"}, "variant": "cuda-sim"}
    del keys["workarounds"]
    public_lab.write("recipes/bug.yaml", yaml.safe_dump(keys))
    shutil.copy(ROOT / "recipes/fsdp_resume.py", "recipes")
    (entry,) = public_lab.matrix().entries
    assert entry.verdict == "reproduced", entry.detail
    assert [run.forked for run in entry.evidence.runs] == [False, True, True]


@pytest.mark.parametrize(
    ("call", "gap"),
    [
        ("torch.cuda.CUDAGraph()", "CUDA graphs"),
        ("torch.compile(lambda x: x + 1)(torch.ones(1).cuda())", "torch.compile"),
        ("torch.cuda.current_stream().cuda_stream", "a custom CUDA kernel"),
        ("torch.cuda.max_memory_allocated()", "the GPU's memory use"),
    ],
)
def test_a_gap_is_named_and_not_judged_even_if_its_error_is_caught(public_lab, call, gap):
    entry = cell(public_lab, f"import torch\ntry:\n    {call}\nexcept Exception:\n    pass\nraise ValueError\n")
    assert (entry.verdict, entry.reason) == ("other-failure", "simulation")
    assert entry.detail.endswith(gap)


def test_ranks_that_the_probe_starts_have_gpus_and_no_traceback_shows_the_simulation(public_lab):
    source = """
        import torch
        def work(rank):
            assert torch.ones(1, device=rank).device == torch.device("cuda", rank)
        if __name__ == "__main__":
            torch.multiprocessing.spawn(work, nprocs=2)
            torch.ones(2).cuda() + torch.ones(2)
    """
    symptom = {"raises": "RuntimeError", "message": "same device"}
    entry = cell(public_lab, source, env={"CUDA_VISIBLE_DEVICES": "0,1"}, symptom=symptom)
    assert entry.verdict == "reproduced", entry.detail
    assert "_repro" not in entry.evidence.runs[0].ranks[0].traceback


def test_an_error_inside_the_simulation_is_a_gap_and_not_the_bug(public_lab):
    source = """
        import sys, torch
        del sys.modules["_repro.simulation.tensors"].place_for
        torch.ones(1).to("cuda")
    """
    entry = cell(public_lab, source)
    assert (entry.verdict, entry.reason) == ("other-failure", "simulation")


def test_every_release_gets_the_same_small_stand_in(public_lab, hub):
    config = """{"model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": 99, "hidden_size": 4096,
        "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8, "intermediate_size": 14336,
        "tie_word_embeddings": true}"""
    hub.push("org/large", {"config.json": config.encode(), "model.safetensors": b"gigabytes"})
    source = """
        import transformers
        model = transformers.AutoModelForCausalLM.from_pretrained("org/large").cuda()
        assert model.lm_head.weight is model.model.embed_tokens.weight
        print(model.lm_head.weight.shape, model.lm_head.weight.sum().item())
    """
    keys = {"matrix": {"transformers": ["4.57.6", "5.3.0"]}, "pins": {"torch": TORCH}}
    cell(public_lab, source, inputs=[{"hub": "org/large", "tiny": True}], **keys)
    entries = public_lab.matrix(resume=True).entries
    (printed,) = {entry.evidence.runs[0].ranks[0].stdout for entry in entries}
    assert printed.startswith("torch.Size([99, 64])") and hub.downloads() == ["config.json"]
    assert "stand-in" in (public_lab.folder / "results/bug/README.md").read_text()

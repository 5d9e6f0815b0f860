"""With the real torch: `make test-torch`."""

from pathlib import Path

import pytest
from support.real_torch import torch_cell

pytestmark = pytest.mark.torch
SOURCE = Path(__file__).with_name("train.py").read_text()
CELL = {"launcher": "torchrun:2", "variant": "cuda-sim", "pins": {"numpy": "*"}}
ONE_PROCESS = {"differs": "training", "than": {"launcher": "python"}}


def both_cells(lab, **keys):
    torch_cell(lab, SOURCE, **CELL | keys)
    return lab.matrix(resume=True).entries


@pytest.mark.parametrize("wrapper", ["ddp", "fsdp1", "fsdp1-original", "fsdp2", "tensor", "zero1", "zero2", "zero3"])
def test_shards_add_up_to_the_model_of_one_process(public_lab, wrapper):
    keys = {"env": {"WRAPPER": wrapper, "BUG": ["0", "1"]}, "symptom": ONE_PROCESS}
    if wrapper.startswith("zero"):
        keys |= {"pins": {"deepspeed": "*"}, "as_of": "latest"}
    right, wrong = both_cells(public_lab, **keys)
    assert right.verdict == "not-reproduced", right.detail
    assert wrong.detail == (
        "Two ranks differ from one process at step 3. "
        "The samples are the same, but every gradient is 2.0 times as large."
    )


def test_steps_count_on_from_a_prepare_on_the_same_ranks(public_lab):
    right, wrong = both_cells(
        public_lab,
        env={"WRAPPER": "ddp", "FORGETS": [None, "1"]},
        prepare={"probe": "bug.py", "args": ["--save"], "launcher": "same"},
        args=["--resume"],
        symptom={"differs": "training", "than": {"args": []}},
    )
    assert right.verdict == "not-reproduced", right.detail
    assert (wrong.divergence.step, wrong.divergence.what) == (3, "weights")


def test_a_script_without_a_seed_gets_no_verdict(public_lab):
    source = SOURCE.replace("torch.manual_seed(0)", "")
    entry = torch_cell(public_lab, source, **CELL, env={"WRAPPER": "ddp"}, symptom=ONE_PROCESS)
    assert (entry.verdict, entry.reason) == ("other-failure", "noise")


def test_an_optimizer_that_is_not_torchs_gets_no_verdict(public_lab):
    source = SOURCE.replace("optimizer.step()", "pass")
    entry = torch_cell(public_lab, source, **CELL, env={"WRAPPER": "ddp"}, symptom={"differs": "ranks"})
    assert (entry.verdict, entry.reason) == ("other-failure", "unobserved")

"""How a report on distributed training is read."""

import json

import pytest

from harness.reports.parsing import gpu_code
from harness.reports.parsing.declined import missing_machine_reason
from harness.reports.parsing.interpret import interpretations_of
from harness.reports.parsing.output_matcher import OutputMatcher
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import report_from_text
from harness.reports.parsing.versions import listed_versions

CODE = "from accelerate import Accelerator\nAccelerator()"
ENV_BLOCK = """- `Accelerate` version: 1.8.1
- PyTorch version (GPU?): 2.7.1+cu126 (True)
- `Accelerate` default config:
\t- distributed_type: FSDP
\t- num_processes: 8
\t- gpu_ids: all
\t- fsdp_config: {'fsdp_version': 2, 'fsdp_offload_params': False, 'fsdp_min_num_params': None}"""


def parsed(*blocks):
    text = "A bug\n" + "".join(f"\n```\n{block}\n```\n" for block in blocks)
    return parse(report_from_text("issue", "issue.md", text))


def program(*blocks):
    return interpretations_of(parsed(*blocks), "accelerate")[0]


@pytest.mark.parametrize(
    ("text", "launcher", "reported_ranks", "needs_gpus"),
    [
        ("torchrun --nproc_per_node 8 train.py", "torchrun:2", 8, False),
        ("CUDA_VISIBLE_DEVICES=0,1 python -m torch.distributed.run train.py", "torchrun:2", 2, True),
        ("accelerate launch --num_processes=1 train.py", "accelerate:1", 1, False),
        ("accelerate launch --multi_gpu \\\n  --num_processes 4 train.py", "accelerate:2", 4, True),
        ("deepspeed --num_gpus=4 train.py", "deepspeed:2", 4, True),
        ("mpirun -np 3 python train.py", "torchrun:2", 3, False),
        ("[rank3]: ValueError: boom", "torchrun:2", 4, False),
        (ENV_BLOCK, "accelerate:2", 8, True),
        ("distributed_type: MULTI_CPU\nnum_processes: 4", "accelerate:2", 4, False),
        ("distributed_type: 'NO'\nnum_processes: 1", "", 0, False),
        ("deepspeed 0.15.0", "", 0, False),
    ],
)
def test_the_launcher_comes_from_the_command_the_configuration_or_the_output(
    text, launcher, reported_ranks, needs_gpus
):
    found = program(CODE, text)
    assert (found.launcher, found.reported_ranks, found.needs_gpus) == (launcher, reported_ranks, needs_gpus)


def test_only_the_options_that_say_how_to_train_are_kept():
    found = program(CODE, "accelerate launch --main_process_port 1 --mixed_precision bf16 train.py --lr 1 | tee log")
    assert (found.launcher_args, found.args) == (("--mixed_precision", "bf16"), ("--lr", "1"))


def test_the_settings_of_accelerate_env_become_a_config_file_for_one_machine():
    found = program(CODE, ENV_BLOCK)
    assert json.loads(found.files[found.launcher_args[1]]) == {
        "compute_environment": "LOCAL_MACHINE",
        "distributed_type": "FSDP",
        "fsdp_config": {"fsdp_version": 2, "fsdp_offload_params": False, "fsdp_min_num_params": None},
    }


def test_a_deepspeed_config_is_found_where_accelerates_config_names_it():
    config = "distributed_type: DEEPSPEED\ndeepspeed_config:\n  deepspeed_config_file: /home/me/ds_z3.json"
    found = program(CODE, config, '{"zero_optimization": {"stage": 3}}')
    name = json.loads(found.files["accelerate_config.yaml"])["deepspeed_config"]["deepspeed_config_file"]
    assert json.loads(found.files[name]) == {"zero_optimization": {"stage": 3}} and "deepspeed" in found.tools


def test_a_config_file_that_is_not_pasted_is_named_as_missing():
    assert "does not paste" in " ".join(program(CODE, "accelerate launch --config_file a.yaml train.py").describe())


def test_a_script_that_starts_its_own_ranks_gets_no_launcher_from_its_output():
    assert program("import torch\ntorch.multiprocessing.spawn(print, nprocs=2)", "[rank1]: boom").launcher == ""


@pytest.mark.parametrize(
    ("code", "is_simulated", "is_declined"),
    [
        ("import torch\ntorch.ones(1).cuda()", True, False),
        ("import torch\ntorch.distributed.init_process_group('nccl')", True, False),
        ("import torch\ntorch.ones(1).to('cuda' if torch.cuda.is_available() else 'cpu')", False, False),
        ("import torch\ntorch.ones(1)  # tensor([1.], device='cuda:0')", False, False),
        ("import torch\ntensor([1.], device='cuda:0')", False, False),
        ("import torch\ntorch.ones(1).to('mps')", False, True),
        ("import xgboost\nxgboost.XGBRegressor(device='cuda')", False, True),
    ],
)
def test_only_torchs_gpus_are_simulated(code, is_simulated, is_declined):
    found = program(code)
    assert (gpu_code.needs_torch_gpus(found), bool(missing_machine_reason(found))) == (is_simulated, is_declined)


def test_an_env_block_gives_the_versions():
    assert listed_versions(ENV_BLOCK).items() >= {"accelerate": "1.8.1", "pytorch": "2.7.1"}.items()


def test_an_error_after_a_ranks_prefix_is_a_reported_error():
    assert OutputMatcher(parsed(CODE, "[rank1]: ValueError: boom"), {}).errors == ["ValueError: boom"]

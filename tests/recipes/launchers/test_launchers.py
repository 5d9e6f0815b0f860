import pytest

from harness.base.model.trial import Probe, Trial
from harness.recipes.launchers import launch_command, rank_environment


def trial(launcher, *launcher_args, env=None):
    return Trial(
        probe=Probe(file="bug.py", kind="script"),
        launcher=launcher,
        launcher_args=launcher_args,
        env=env or {},
        timeout=1,
        startup_timeout=1,
    )


@pytest.mark.parametrize(
    ("launcher", "expected"),
    [
        ("python", ""),
        ("torchrun:2 --standalone", "torchrun --nnodes=1 --nproc_per_node=2 --standalone"),
        ("accelerate:1", "accelerate launch --num_processes=1 --num_machines=1"),
        ("accelerate:2", "accelerate launch --multi_gpu --num_processes=2 --num_machines=1"),
        ("accelerate:2 --config-file=a", "accelerate launch --num_processes=2 --num_machines=1 --config-file=a"),
    ],
)
def test_each_launcher_starts_the_right_number_of_ranks(launcher, expected):
    assert launch_command(trial(*launcher.split())) == expected.split()


@pytest.mark.parametrize(
    ("variant", "env", "expected"),
    [
        ("cpu", {}, {"ACCELERATE_USE_CPU": "true"}),
        ("cuda", {}, {}),
        ("cpu", {"ACCELERATE_USE_CPU": None}, {"ACCELERATE_USE_CPU": None}),
    ],
)
def test_accelerate_is_told_to_use_the_cpu_unless_the_recipe_says_otherwise(variant, env, expected):
    assert rank_environment(trial("accelerate:2", env=env), variant) == expected

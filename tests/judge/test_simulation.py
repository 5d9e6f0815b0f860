import pytest
from support.made_up import entry, raised, record, returned, run

from harness.judge.claims import claims
from harness.judge.verdicts import judge_run
from harness.recipes.symptom import Symptom
from harness.results.pages.answer import build_answer

SYMPTOM = [Symptom(raises="ValueError")]
TRITON_FRAME = '  File "/usr/local/lib/python3.12/site-packages/triton/runtime/jit.py", line 1, in run\n'
OWN_FRAME = '  File "/opt/repro/_repro/simulation/tensors.py", line 1, in _to\nKeyError: 1'


@pytest.mark.parametrize(
    ("rank", "gap"),
    [
        (raised(gaps=("CUDA graphs",)), "CUDA graphs"),
        (returned(gaps=("torch.compile",)), "torch.compile"),
        (raised(message="Found no NVIDIA driver on your system"), "Found no NVIDIA driver"),
        (raised(message="'SimulatedStream' object has no attribute 'x'"), "SimulatedStream"),
        (raised(traceback=TRITON_FRAME), "a custom kernel of triton"),
        (raised(traceback=OWN_FRAME), "KeyError: 1"),
        (returned(stdout="falling back: Torch not compiled with CUDA enabled"), "not compiled with CUDA"),
    ],
)
def test_a_run_that_leaves_the_simulation_is_not_judged(rank, gap):
    judgement = judge_run(run(rank, simulated=True), SYMPTOM)
    assert (judgement.result, judgement.reason) == ("failed", "simulation")
    assert gap in judgement.detail


def test_a_librarys_warning_about_cuda_is_no_gap():
    rank = raised(stderr="[WARNING] CUDA_HOME does not exist\nUserWarning: Can't initialize NVML")
    assert judge_run(run(rank, simulated=True), SYMPTOM).result == "symptom"


def test_on_a_cpu_a_missing_driver_may_be_the_bug():
    assert judge_run(run(raised(message="Found no NVIDIA driver")), SYMPTOM).result == "symptom"


def simulated(signs):
    cells = tuple(entry(version, sign, variant="cuda-sim") for version, sign in enumerate(signs, 1))
    return record(signs, cells=cells)


def test_clean_runs_on_simulated_gpus_claim_nothing():
    assert not claims(simulated("GG")).is_clean
    assert build_answer(simulated("GG")).headline.startswith("Not shown on simulated GPUs")


def test_a_fix_on_simulated_gpus_says_where_it_was_seen():
    answer = build_answer(simulated("BG"))
    assert answer.table.columns == ("plain python, simulated GPUs",)
    assert ("Devices", "simulated GPUs") in answer.facts

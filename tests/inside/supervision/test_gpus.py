"""The GPU check, with a made-up nvidia-smi and a made-up torch."""

import pytest

from harness.inside.supervision import gpus

WORKING_DRIVER = "echo 'Card, A, 550.1'; echo 'Card B, 550.1'"
GPU = {"names": ["Card, A", "Card B"], "driver": "550.1"}
TORCH = """
import sys
print("a warning", file=sys.stderr)
class cuda:
    def is_available(): return {torch_sees_a_gpu}
"""


@pytest.mark.parametrize(
    ("driver", "torch_sees_a_gpu", "expected"),
    [
        (WORKING_DRIVER, True, {"gpu": GPU, "no_gpu": None}),
        (WORKING_DRIVER, False, {"gpu": GPU, "no_gpu": {"framework": "torch", "said": "a warning"}}),
        ("echo 'no devices'; exit 6", False, {"gpu": None, "no_gpu": {"framework": "torch", "said": "no devices"}}),
    ],
)
def test_the_driver_names_the_gpus_and_the_framework_decides(tmp_path, monkeypatch, driver, torch_sees_a_gpu, expected):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{driver}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    (tmp_path / "torch.py").write_text(TORCH.format(torch_sees_a_gpu=torch_sees_a_gpu))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpus.describe({"env": {"PYTHONPATH": str(tmp_path)}}) == expected

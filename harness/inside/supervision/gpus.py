"""Find out whether a cuda run has a GPU, by asking the driver and the installed framework."""

from __future__ import annotations

import os
import subprocess
import sys

from ..events import without_unset

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LIST_GPUS = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
# This asks the first framework that is installed, and prints that framework's name if it sees no GPU.
_ASK_FRAMEWORK = """
import importlib, importlib.util
for name, sees_a_gpu in {
    "torch": lambda torch: torch.cuda.is_available(),
    "jax": lambda jax: jax.default_backend() == "gpu",
    "tensorflow": lambda tensorflow: tensorflow.config.list_physical_devices("GPU"),
    "cupy": lambda cupy: cupy.cuda.is_available(),
}.items():
    if importlib.util.find_spec(name):
        module = importlib.import_module(name)
        try:
            found = sees_a_gpu(module)
        except Exception:
            found = False
        print("" if found else name)
        break
"""
_TIMEOUT_SECONDS = 100
_MAX_MESSAGE_LENGTH = 400


def _run(command: list[str], env: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """Run a command, and strip its output. If it cannot start or does not finish, it fails without output."""
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=_TIMEOUT_SECONDS, env=env, cwd="/")
    except (OSError, subprocess.SubprocessError):
        return subprocess.CompletedProcess(command, returncode=1, stdout="", stderr="")
    result.stdout = result.stdout.strip()
    result.stderr = result.stderr.strip()
    return result


def describe(request: dict[str, Any]) -> dict[str, Any]:
    """Return the envelope's `gpu`, and its `no_gpu`, which is set if the probe cannot have used one."""
    driver = _run(_LIST_GPUS)
    has_driver = driver.returncode == 0
    gpu = None
    if has_driver and driver.stdout:
        # Each line looks like "NVIDIA H100, 550.54.15".
        rows = [line.rpartition(", ") for line in driver.stdout.splitlines()]
        gpu = {"names": [name for name, _, _ in rows], "driver": rows[0][2]}

    env = without_unset({**os.environ, **request["env"]})
    framework = _run([sys.executable, "-c", _ASK_FRAMEWORK], env)
    no_gpu = None
    if framework.stdout:
        message = framework.stderr if has_driver else driver.stdout + driver.stderr
        no_gpu = {"framework": framework.stdout.rpartition("\n")[2], "said": message[-_MAX_MESSAGE_LENGTH:]}
    return {"gpu": gpu, "no_gpu": no_gpu}

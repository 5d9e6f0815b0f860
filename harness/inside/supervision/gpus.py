"""What a cuda run has of a GPU: the driver's word, and the word of each framework that is installed."""

from __future__ import annotations

import os
import subprocess
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The first of them that is installed is asked. It prints its own name if it sees no GPU.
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


def _said(command: list[str], env: dict[str, str] | None = None) -> tuple[bool, str, str]:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=100, env=env, cwd="/")
    except (OSError, subprocess.SubprocessError):
        return False, "", ""
    return not done.returncode, done.stdout.strip(), done.stderr.strip()


def observed(request: dict[str, Any]) -> dict[str, Any]:
    """Return the run's `gpu` and, if the probe cannot have used one, `no_gpu`."""
    answered, listing, complaint = _said(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"])
    rows = [line.rpartition(", ") for line in listing.splitlines()] if answered else []
    env = {name: text for name, text in {**os.environ, **request["env"]}.items() if text is not None}
    _, blind, warning = _said([sys.executable, "-c", _ASK_FRAMEWORK], env)
    lack = {"framework": blind.rpartition("\n")[2], "said": (warning if answered else listing + complaint)[-400:]}
    return {
        "gpu": {"names": [row[0] for row in rows], "driver": rows[0][2]} if rows else None,
        "no_gpu": lack if blind else None,
    }

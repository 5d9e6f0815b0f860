"""Tell from a program's code whether it uses torch, needs GPUs, and starts its own ranks."""

import re

from .interpretation import Interpretation

TORCH_LIBRARIES = (
    *("accelerate", "transformers", "peft", "trl", "diffusers", "deepspeed", "torchtitan", "torchtune"),
    *("lightning", "pytorch-lightning", "lightning-fabric"),
)
"""Packages that train with torch. A report that uses one of them is seldom about torch itself."""

_NAMES_A_GPU = re.compile(r"""\.cuda\(|['"](cuda|gpu)(:\{?[\w.]*\}?)?['"]|\btorch\.cuda\.set_device\b""")
# On a CPU, libraries skip these without a word.
_GPU_FEATURE = re.compile(
    r"""(?i)['"](cpu:gloo,)?(cuda:)?nccl['"]|fsdp|FullySharded|fully_shard|deepspeed|\btp_(plan|size)\b|ModelParallel"""
    r"""|\bfp16\s*=\s*True|precision\s*=\s*['"](fp16|16)|\bGradScaler\b|\bdevice_ids\s*=|\bDataParallel\("""
)
# A pasted tensor is valid Python too, and so may have been read as code.
_PRINTED_TENSOR = re.compile(r"(?<![\w.])tensor\([^()]{0,2000}\)")
_OTHER_GPU_CODE = re.compile(r"""['"]mps(:\d)?['"]|\bimport cupy""")
_STARTS_ITS_RANKS = re.compile(
    r"\b(mp|multiprocessing)\.(spawn|start_processes)\(|\bnotebook_launcher\(|\bDataParallel\("
    r"|\bdevices\s*=\s*(-1|[2-9]|\[\d+, *\d)"
)


def _code_of(interpretation: Interpretation) -> str:
    files = [text for name, text in interpretation.files.items() if name.endswith(".py")]
    code = re.sub(r"(?m)#.*", "", "\n".join([interpretation.source, *files]))
    return _PRINTED_TENSOR.sub("", code)


def uses_torch(interpretation: Interpretation) -> bool:
    packages = {module.replace("_", "-") for module in interpretation.imports} | set(interpretation.tools)
    return any(package.startswith("torch") or package in TORCH_LIBRARIES for package in packages)


def _names_a_gpu(code: str) -> bool:
    """Code that asks whether there is a GPU also runs without one."""
    return bool(_NAMES_A_GPU.search(code)) and "is_available" not in code


def needs_torch_gpus(interpretation: Interpretation) -> bool:
    code = _code_of(interpretation)
    return uses_torch(interpretation) and (_names_a_gpu(code) or bool(_GPU_FEATURE.search(code)))


def needs_other_gpus(interpretation: Interpretation) -> bool:
    """Say whether the code needs a GPU that cannot be simulated: Apple's, or one for a framework other than torch."""
    code = _code_of(interpretation)
    if _OTHER_GPU_CODE.search(code) and "is_available" not in code:
        return True
    return _names_a_gpu(code) and not uses_torch(interpretation)


def starts_its_own_ranks(interpretation: Interpretation) -> bool:
    """Say whether one process uses several GPUs, or starts a process for each, as `mp.spawn` and Lightning do."""
    return uses_torch(interpretation) and bool(_STARTS_ITS_RANKS.search(_code_of(interpretation)))

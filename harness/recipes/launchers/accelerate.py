"""`accelerate launch`, on one machine."""

from collections.abc import Sequence

PACKAGE: str | None = "accelerate"
TAKES_RANKS = True
_OWN_KIND = ("use_fsdp", "use_deepspeed", "use_megatron_lm", "config_file")


def command(ranks: int, words: Sequence[str]) -> list[str]:
    # With --cpu, accelerate silently starts one process. With --multi_gpu it starts N, GPUs or not.
    # Beside it, though, it refuses the other kinds of run, and ignores the kind that a config file names.
    names_a_kind = any(word.partition("=")[0].replace("-", "_").lstrip("_") in _OWN_KIND for word in words)
    several = ["--multi_gpu"] if ranks > 1 and not names_a_kind else []
    return ["accelerate", "launch", *several, f"--num_processes={ranks}", "--num_machines=1", *words]


def environment(variant: str) -> dict[str, str]:
    # Without it, ranks that find no GPU each work alone, and a bug between them stays hidden.
    return {"ACCELERATE_USE_CPU": "true"} if variant == "cpu" else {}

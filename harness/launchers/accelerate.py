"""`accelerate launch`, on one machine."""

from collections.abc import Sequence

PACKAGE: str | None = "accelerate"
TAKES_RANKS = True


def command(ranks: int, words: Sequence[str]) -> list[str]:
    # With --cpu, accelerate silently starts one process. With --multi_gpu it starts N, GPUs or not.
    several = ["--multi_gpu"] if ranks > 1 else []
    return ["accelerate", "launch", *several, f"--num_processes={ranks}", "--num_machines=1", *words]


def environment(variant: str) -> dict[str, str]:
    # Without it, ranks that find no GPU each work alone, and a bug between them stays hidden.
    return {"ACCELERATE_USE_CPU": "true"} if variant == "cpu" else {}

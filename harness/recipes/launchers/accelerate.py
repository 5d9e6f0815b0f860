"""`accelerate launch`, on one machine."""

from collections.abc import Sequence

PACKAGE: str | None = "accelerate"
TAKES_RANKS = True
# Each of these options chooses a distributed mode, as --multi_gpu does.
_MODE_OPTIONS = ("use_fsdp", "use_deepspeed", "use_megatron_lm", "config_file")


def _option_name(argument: str) -> str:
    """Return `config_file` for `--config-file=a.yaml`."""
    option = argument.partition("=")[0]
    return option.replace("-", "_").lstrip("_")


def command(ranks: int, arguments: Sequence[str]) -> list[str]:
    # With --cpu, accelerate silently starts one process. With --multi_gpu it starts N, even without GPUs.
    # But with --multi_gpu it also refuses the other modes, and ignores the mode that a config file names.
    has_mode = any(_option_name(argument) in _MODE_OPTIONS for argument in arguments)
    launch = ["accelerate", "launch"]
    if ranks > 1 and not has_mode:
        launch.append("--multi_gpu")
    return [*launch, f"--num_processes={ranks}", "--num_machines=1", *arguments]


def environment(variant: str) -> dict[str, str]:
    if variant == "cpu":
        # Without this, ranks that find no GPU each work alone, and a bug between them stays hidden.
        return {"ACCELERATE_USE_CPU": "true"}
    return {}

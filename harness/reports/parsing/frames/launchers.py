"""Distributed training: take the launcher, its options and its configuration from the report."""

import posixpath
import re
from dataclasses import dataclass, field, replace
from typing import Any

from harness.reports.parsing import gpu_code
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.shell import split_command

from . import launch_configs

# "CUDA_VISIBLE_DEVICES=0,1 torchrun --nproc_per_node 2 train.py --lr 0.1"
_LAUNCH_COMMAND = re.compile(
    r"(?P<variables>(?:\b[A-Z][A-Z0-9_]{0,60}=\S{0,100} +){0,10})(?:python[\d.]* -m )?"
    r"(?<![\w/.-])(?P<program>torchrun|torch\.distributed\.(?:run|launch)|accelerate[ -]launch"
    r"|(?:deepspeed|mpirun|mpiexec|srun)(?= +(?:-|\S+\.py)))\b"
    r"(?P<arguments>(?:\\\n|[^\n`]){0,1000})"
)
_RANKS_OPTION = re.compile(
    r"(?:--(?:nproc[-_]per[-_]node|num[-_]processes|num_gpus|ntasks)|(?<!\S)-np?)[ =](?P<ranks>\d{1,4})"
)
# These options of `accelerate launch` say how to train. The others describe the reporter's machines.
_TRAINING_OPTION = re.compile(
    r"--(mixed[-_]precision|use[-_](fsdp|deepspeed|parallelism[-_]config)|fsdp[-_]|zero|offload|gradient[-_]"
    r"|parallelism[-_]config|dynamo|deepspeed[-_]config|debug)"
)
_GPUS_IN_COMMAND = re.compile(r"CUDA_VISIBLE_DEVICES=\d|--(multi[-_]gpu|gpu[-_]ids|use[-_]fsdp|use[-_]deepspeed)")
_GPU_MODES = ("MULTI_GPU", "FSDP", "DEEPSPEED", "MEGATRON_LM")
_RANK_PREFIX = re.compile(r"(?m)^\[rank(\d{1,3})\]:")
_JSON_PATH = re.compile(r"(?i)[\w./~-]{0,200}(?:ds|deepspeed|zero|stage)[\w./-]{0,100}\.json\b")
_ACCELERATE_CONFIG = "accelerate_config.yaml"
_DEEPSPEED_CONFIG = "deepspeed_config.json"
_USUAL_RANKS = 2


@dataclass(frozen=True, kw_only=True)
class _Launch:
    """How the reporter started the script."""

    launcher: str
    ranks: int
    options: tuple[str, ...] = ()
    script_arguments: tuple[str, ...] = ()
    needs_gpus: bool = False
    files: dict[str, str] = field(default_factory=dict)
    note: str = ""


def _find_launch_command(text: str) -> re.Match[str] | None:
    """Find the first launcher that is followed by a script or an option, and so is not just mentioned."""
    for command in _LAUNCH_COMMAND.finditer(text):
        if re.search(r"\.py\b|--\w", command["arguments"]):
            return command
    return None


def _training_options(arguments: str) -> tuple[str, ...]:
    """Return the options of `accelerate launch` that say how to train, each with its value."""
    options = []
    is_kept = False
    # The script's name is the last word.
    for word in split_command(arguments)[:-1]:
        if word.startswith("-"):
            is_kept = bool(_TRAINING_OPTION.match(word))
        if is_kept:
            options.append(word)
    return tuple(options)


def _read_command(command: re.Match[str], default_ranks: int) -> _Launch:
    before_script, _, after_script = f"{command['arguments']} ".replace("\\\n", " ").partition(".py ")
    option = _RANKS_OPTION.search(before_script)
    script_arguments = re.split(r" [|>&]| 2>", f" {after_script}")[0]
    launch = _Launch(
        launcher="torchrun",
        ranks=max(int(option["ranks"]), 1) if option else default_ranks,
        script_arguments=tuple(split_command(script_arguments)),
        needs_gpus=bool(_GPUS_IN_COMMAND.search(command["variables"] + before_script)),
    )
    program = command["program"]
    if program.startswith("accelerate"):
        return replace(launch, launcher="accelerate", options=_training_options(before_script))
    if program == "deepspeed":
        return replace(launch, launcher="deepspeed", needs_gpus=True)
    if not program.startswith("torch"):
        return replace(launch, note=f"torchrun took the place of {program}.")
    return launch


def _with_accelerate_config(launch: _Launch, settings: dict[str, Any]) -> _Launch:
    return replace(
        launch,
        options=("--config_file", _ACCELERATE_CONFIG, *launch.options),
        files={_ACCELERATE_CONFIG: launch_configs.for_one_container(settings)},
        needs_gpus=launch.needs_gpus or settings["distributed_type"] in _GPU_MODES,
    )


def _find_launch(parsed: ParsedReport, command: re.Match[str] | None) -> _Launch | None:
    """Read the launch from the report's command, or else from its configuration or its ranks' output."""
    text = parsed.report.text
    settings = launch_configs.accelerate_config(parsed)
    is_distributed = settings.get("distributed_type", "NO") != "NO"
    ranks_in_output = [int(rank) + 1 for rank in _RANK_PREFIX.findall(text)]
    ranks = max([_USUAL_RANKS, *ranks_in_output])
    if is_distributed and isinstance(settings.get("num_processes"), int):
        ranks = max(settings["num_processes"], 1)

    if command:
        launch = _read_command(command, ranks)
    elif is_distributed:
        launch = _Launch(launcher="accelerate", ranks=ranks)
    elif ranks_in_output:
        launch = _Launch(launcher="torchrun", ranks=ranks, note="The report gives no command, so torchrun was used.")
    else:
        return None
    if launch.launcher != "accelerate":
        return launch
    if is_distributed:
        return _with_accelerate_config(launch, settings)
    if command and re.search(r"--config[-_]file", command["arguments"]):
        return replace(launch, note="The report does not paste its accelerate config file, so none was used.")
    return launch


def _with_deepspeed_config(parsed: ParsedReport, interpretation: Interpretation) -> Interpretation:
    """Write the pasted DeepSpeed config under the name that the code, the arguments or accelerate's config give it."""
    config = launch_configs.deepspeed_config(parsed)
    if not config:
        return interpretation

    def with_local_path(text: str) -> str:
        return _JSON_PATH.sub(_DEEPSPEED_CONFIG, text)

    files = {**interpretation.files, _DEEPSPEED_CONFIG: config}
    if _ACCELERATE_CONFIG in files:
        files[_ACCELERATE_CONFIG] = with_local_path(files[_ACCELERATE_CONFIG])
    # The reporter's code is not edited, so a path there gets a copy, if it lies in the working folder.
    for path in map(posixpath.normpath, _JSON_PATH.findall(interpretation.source)):
        if not path.startswith(("/", "~", ".")):
            files.setdefault(path, config)
    return replace(
        interpretation,
        files=files,
        args=tuple(map(with_local_path, interpretation.args)),
        launcher_args=tuple(map(with_local_path, interpretation.launcher_args)),
        needs_gpus=True,
    )


def _launched(interpretation: Interpretation, launch: _Launch) -> Interpretation:
    tools = ("accelerate", "torch") if launch.launcher == "accelerate" else ("torch",)
    return replace(
        interpretation,
        launcher=f"{launch.launcher}:{min(launch.ranks, _USUAL_RANKS)}",
        launcher_args=launch.options,
        args=launch.script_arguments,
        files={**interpretation.files, **launch.files},
        tools=tools,
        reported_ranks=launch.ranks,
        needs_gpus=launch.needs_gpus,
        launch_note=launch.note,
    )


def _with_deepspeed_if_used(interpretation: Interpretation) -> Interpretation:
    """Add DeepSpeed where only a configuration or a plugin names it, so that no import does."""
    settings = [interpretation.files.get(_ACCELERATE_CONFIG, ""), *interpretation.launcher_args, *interpretation.args]
    is_used = re.search(r'"DEEPSPEED"|--(use[-_])?deepspeed\b', " ".join(settings)) or re.search(
        r"""DeepSpeed(Plugin|Strategy)|\bdeepspeed\s*=|['"]deepspeed\w*['"]""", interpretation.source
    )
    if not is_used:
        return interpretation
    return replace(interpretation, tools=(*interpretation.tools, "deepspeed"), needs_gpus=True)


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    command = _find_launch_command(parsed.report.text)
    launch = _find_launch(parsed, command)
    framed = []
    for interpretation in interpretations:
        if interpretation.is_shell and launch:
            continue
        if launch and (command or not gpu_code.starts_its_own_ranks(interpretation)):
            interpretation = _launched(interpretation, launch)
        if gpu_code.uses_torch(interpretation):
            interpretation = _with_deepspeed_if_used(_with_deepspeed_config(parsed, interpretation))
        framed.append(interpretation)
    return framed

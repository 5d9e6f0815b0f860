"""Put the ranks' disagreement on a collective into words, and say what a run without one leaves open."""

import re

from harness.base.model.collectives import Call, Collective, Desync, Frame
from harness.base.model.observation import ObservedError, Run
from harness.base.text import listed, one_line

_CREATIONS = ("init_process_group", "new_group")
_ROOT_WORDS = {"broadcast": "from", "scatter": "from", "recv": "from", "send": "to", "reduce": "to", "gather": "to"}
_MAX_SHAPES = 2
_MAX_FUNCTIONS = 5
# Decorators and context managers, whose names say nothing.
_PLUMBING = re.compile(r"_*(\w*wrapper|wrapped\w*|inner(_fn)?|decorat\w+|(call|enter|exit)__|\w*call_impl|<\w+>)")
# What gloo raises in a rank that waits for one which has ended. Under NCCL, that rank hangs.
LOST_CONNECTION = r"Connection (closed|reset) by peer|Broken pipe"


def describe_operation(call: Call, *, with_reduction: bool = False) -> str:
    """Describe a call as in "broadcast int64[1] from rank 0"."""
    if call.op is None:
        return "has ended"
    words = [call.op]
    if with_reduction and call.reduction:
        words.append(f"({call.reduction})")
    if call.shapes:
        shapes = ", ".join(str(list(shape)) for shape in call.shapes[:_MAX_SHAPES])
        words.append(f"{call.dtype}{shapes}" + (", …" if len(call.shapes) > _MAX_SHAPES else ""))
    if call.root is not None:
        words.append(f"{_ROOT_WORDS.get(call.op, 'with')} rank {call.root}")
    if call.group and call.op not in ("send", "recv"):
        words.append(f"among ranks {listed(map(str, call.group))}")
    return one_line(" ".join(words), 120)


def _telling_frames(call: Call) -> list[Frame]:
    """Return the library's frames or, if the probe called torch itself, the one of torch's that it called."""
    frames = [frame for frame in call.frames if not _PLUMBING.fullmatch(frame.function) and frame.function != call.op]
    return [frame for frame in frames if not frame.file.startswith("torch/")] or frames[:1]


def _shared_length(frames: list[Frame], collective: Collective) -> int:
    """Count the frames, from the outermost on, that every rank's call has too."""
    paths = [_telling_frames(call) for call in collective.calls if call.op]
    for position, frame in enumerate(frames):
        if any(path[position : position + 1] != [frame] for path in paths):
            return position
    return len(frames)


def describe_path(call: Call, collective: Collective) -> str:
    """Say how a rank came to its call in a collective: "train.py:23 → load_state → load_fsdp_model".

    To stay short, it names only the innermost function in each file, and the one where the ranks' paths part.
    """
    frames = _telling_frames(call)
    parting = _shared_length(frames, collective)
    names: list[str] = []
    names_before_parting = 0
    for position, frame in enumerate(frames):
        is_last_in_file = position + 1 == len(frames) or frames[position + 1].file != frame.file
        if (is_last_in_file or position == parting) and frame.function not in names[-1:]:
            names.append(frame.function)
            if position < parting:
                names_before_parting += 1
    start = max(0, min(names_before_parting, len(names) - _MAX_FUNCTIONS))
    names = names[start:]
    if len(names) > _MAX_FUNCTIONS:
        names[_MAX_FUNCTIONS - 1 : -1] = ["…"]
    if start:
        names.insert(0, "…")
    return one_line(" → ".join(filter(None, (call.at, *names))))


def _rank_lines(collective: Collective, *, with_reduction: bool = False) -> list[str]:
    """Return a line for each rank, in columns. Ranks that did the same share one."""
    ranks_by_call: dict[tuple[str, str], list[str]] = {}
    for call in collective.calls:
        texts = (describe_operation(call, with_reduction=with_reduction), describe_path(call, collective))
        ranks_by_call.setdefault(texts, []).append(str(call.rank))
    rows = [
        (f"rank {ranks[0]}" if len(ranks) == 1 else f"ranks {', '.join(ranks)}", *texts)
        for texts, ranks in ranks_by_call.items()
    ]
    rank_width = max(len(ranks) for ranks, _, _ in rows)
    call_width = max(len(operation) for _, operation, _ in rows)
    return [f"  {ranks:{rank_width}}  {operation:{call_width}}   {path}".rstrip() for ranks, operation, path in rows]


def _headline(desync: Desync) -> str:
    if desync.difference == "order":
        return "ranks disagree, and each waits in another collective"
    creations = [call.op for call in desync.calls if call.op in _CREATIONS]
    if creations:
        return f"ranks disagree at {creations[0]}"
    return f"ranks disagree at collective {desync.number}"


def describe_in_lines(desync: Desync) -> list[str]:
    """Return the diagnosis, with a line for each rank."""
    lines = [
        f"{_headline(desync).capitalize()}.",
        *_rank_lines(desync, with_reduction=desync.difference == "reduction"),
    ]
    if desync.parted:
        lines.append(
            f"Their paths first parted at collective {desync.parted.number}, where the calls happened to match."
        )
        lines += _rank_lines(desync.parted)
    return lines


def describe_in_a_sentence(desync: Desync) -> str:
    """Return "ranks disagree at collective 3: rank 0 barrier at a.py:11; rank 1 has ended"."""
    parts: dict[str, str] = {}
    for call in desync.calls:
        text = describe_operation(call, with_reduction=desync.difference == "reduction")
        if call.at:
            text += f" at {one_line(call.at)}"
        parts.setdefault(text, f"rank {call.rank} {text}")
    return one_line(f"{_headline(desync)}: {'; '.join(parts.values())}", 600)


def is_abandoned_wait(error: ObservedError, run: Run) -> bool:
    """Say whether gloo raised this error to end a wait for a rank that had ended normally."""
    return bool(run.desync and run.desync.difference == "ended" and re.search(LOST_CONNECTION, error.message))


def why_agreement_is_unproven(run: Run) -> str | None:
    """Say why a run without a disagreement is not known to have none."""
    if run.collectives and run.collectives.unobserved:
        return f"the collectives were not all recorded: {one_line(run.collectives.unobserved)}"
    if not run.collectives and run.expected_ranks > 1:
        return "the ranks never formed a process group, so each worked alone"
    return None

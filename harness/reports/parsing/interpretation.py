"""An interpretation: one guess at the program that a report means."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from harness.base.model.report import Post
from harness.base.text import listed, one_line
from harness.recipes.syntax.names import names_bound_by, names_read_by, nodes_of, statement_of, undefined_names
from harness.recipes.syntax.typography import TYPOGRAPHY_NOTE

from .modules import modules_imported_in
from .steps import Step

MAX_STEPS = 400
# Limits for the description that the user sees.
_MAX_POSTS_LISTED = 4
_MAX_ITEMS_LISTED = 8
_MAX_QUOTED_LENGTH = 80


def _is_import(step: Step) -> bool:
    return isinstance(statement_of(step.code), ast.Import | ast.ImportFrom)


def _first_called_name(code: str) -> str | None:
    """Return the name that the outermost call begins with, skipping built-ins: `json` in `print(json.dumps(x))`."""
    for node in nodes_of(code):
        if isinstance(node, ast.Call):
            names = names_read_by(ast.unparse(node.func))
            if names:
                return names[0]
    return None


def _ordinal(number: int) -> str:
    if number % 100 in (11, 12, 13):
        return f"{number}th"
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def _shortened(items: Sequence[str], limit: int) -> list[str]:
    """Return the first items of a list, and say how many more there are."""
    if len(items) <= limit:
        return list(items)
    return [*items[:limit], f"{len(items) - limit} more"]


def _describe_blocks(post: Post, block_numbers: set[int]) -> str:
    """Name some blocks of a post, as in "the 1st and 3rd code blocks of the issue". Number 0 is the prose."""
    ordinals = [_ordinal(number) for number in sorted(block_numbers) if number]
    parts = []
    if ordinals:
        noun = "code block" if len(ordinals) == 1 else "code blocks"
        parts.append(f"the {listed(_shortened(ordinals, _MAX_ITEMS_LISTED))} {noun}")
    if 0 in block_numbers:
        parts.append("the text")
    post_name = "the issue" if post.comment is None else f"comment {post.comment}"
    return f"{listed(parts)} of {post_name}"


@dataclass(frozen=True)
class Interpretation:
    """A program that was put together from a report, with the files and the set-up that it needs.

    A report usually has several: all its blocks as one session, its shell commands, or the script in one comment.
    Runs decide which of them shows the bug.
    """

    steps: tuple[Step, ...]
    kind: Literal["session", "shell", "script", "test"] = "session"
    """Statements as if typed at a prompt; shell commands; or one whole file, which Python or pytest runs."""
    files: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    launcher: str = ""
    launcher_args: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    reported_ranks: int = 0
    """How many ranks the reporter started. The launcher may start fewer."""
    launch_note: str = ""
    """A sentence on how the launcher differs from the reporter's."""
    needs_gpus: bool = False
    """Whether the report's command or configuration needs GPUs. gpu_code.py looks at the code."""
    tools: tuple[str, ...] = ()
    """The packages that it runs as commands, and does not import."""
    lookup_modules: tuple[str, ...] = ()
    """The modules in which an undefined name is looked up first."""
    setup_step_count: int = 0
    """How many of its first steps are set-up, which must run before any import that is added."""
    generated_files: tuple[str, ...] = ()
    """The files that a frame wrote itself, and did not take from the report."""
    supplied_probe_name: str = ""
    """The name of the supplied probe, if this is one and not the report's own code."""
    written_by: str | None = None
    """The model that wrote the supplied probe."""

    @property
    def is_shell(self) -> bool:
        return self.kind == "shell"

    @cached_property
    def source(self) -> str:
        """The text of the probe."""
        code = "\n".join(step.code for step in self.steps)
        if not self.is_shell:
            return code + "\n"
        commands = [step.code for step in self.steps]
        if re.search(r"[;\n]", code):
            # A later command must not hide that an earlier one failed.
            commands = ["status=0", "trap 'status=$?' ERR", *commands, "exit $status"]
        return "\n".join(["exec 2>&1", "set +e", *commands]) + "\n"

    @cached_property
    def imports(self) -> tuple[str, ...]:
        """The third-party modules that its steps and files import, apart from those files themselves."""
        codes = [step.code for step in self.steps]
        codes += [text for name, text in self.files.items() if name.endswith(".py")]
        local_modules = {part.removesuffix(".py") for name in self.files for part in name.split("/")}
        return tuple(module for module in dict.fromkeys(modules_imported_in(codes)) if module not in local_modules)

    @cached_property
    def variables(self) -> set[str]:
        """The names that its steps bind, other than by an import."""
        return {name for step in self.steps if not _is_import(step) for name in names_bound_by(step.code)}

    def with_statements(self, lines: Iterable[str]) -> "Interpretation":
        """Return a copy with these statements after the set-up and before the report's own code."""
        setup = self.steps[: self.setup_step_count]
        rest = self.steps[self.setup_step_count :]
        return replace(self, steps=(*setup, *map(Step, lines), *rest))

    def with_only_steps(self, positions: Sequence[int]) -> "Interpretation":
        """Return a copy with only the steps at these positions."""
        return replace(self, steps=tuple(self.steps[position] for position in positions))

    def _may_affect(self, step: Step, target: Step, needed_names: set[str]) -> bool:
        """Say whether an earlier step may change what the target does."""
        if names_bound_by(step.code) & {"*", *needed_names}:
            return True
        if step.kind == "added":
            return not _is_import(step)
        # A statement with a result was typed to look at something. One without is there for its side effect.
        if step.kind != "typed" or step.result:
            return False
        uses_needed_variable = needed_names.intersection(names_read_by(step.code)) & self.variables
        return step.block is target.block or bool(uses_needed_variable)

    def needed_for(self, target: int) -> list[int]:
        """Return the positions of the earlier steps that the step at `target` may depend on, and then `target`."""
        positions = [target]
        needed_names = set(names_read_by(self.steps[target].code))
        for position in reversed(range(target)):
            step = self.steps[position]
            if position < self.setup_step_count or self._may_affect(step, self.steps[target], needed_names):
                positions.append(position)
                needed_names.update(names_read_by(step.code))
        return positions[::-1]

    def called_module(self, position: int) -> str | None:
        """Return the third-party module whose function a step calls outermost: `numpy` for `print(np.sum(x))`."""
        name = _first_called_name(self.steps[position].code)
        its_imports = [step.code for step in self.steps if _is_import(step) and name in names_bound_by(step.code)]
        modules = modules_imported_in(its_imports)
        if name in modules:
            return name
        return modules[0] if modules else None

    def _undefined_in(self, positions: Sequence[int]) -> set[str]:
        return set(undefined_names([self.steps[position].code for position in positions]))

    def within_block(self, positions: Sequence[int]) -> list[int]:
        """Drop the steps from other blocks than the last one's, unless a name would then be undefined.

        Imports and added steps always stay.
        """
        block = self.steps[positions[-1]].block
        kept = []
        for position in positions:
            step = self.steps[position]
            if step.block in (block, None) or _is_import(step):
                kept.append(position)
        if self._undefined_in(kept) <= self._undefined_in(positions):
            return kept
        return list(positions)

    def _describe_origin(self) -> str | None:
        if self.written_by:
            return f"The probe was written by the model {self.written_by}."
        if self.supplied_probe_name:
            return f"The probe is {self.supplied_probe_name}, and not the reporter's own code."
        numbers_by_post: dict[Post, set[int]] = {}
        for step in self.steps:
            if step.block:
                numbers_by_post.setdefault(step.block.post, set()).add(step.block.number)
        if not numbers_by_post:
            return None
        origins = [f"from {_describe_blocks(post, numbers)}" for post, numbers in numbers_by_post.items()]
        if len(origins) > _MAX_POSTS_LISTED:
            origins = [*origins[:_MAX_POSTS_LISTED], "from elsewhere in the thread"]
        return f"The code was taken {listed(origins)}."

    def _describe_additions(self) -> str | None:
        codes = dict.fromkeys(step.code for step in self.steps if step.kind in ("added", "shown"))
        if not codes:
            return None
        quoted = [f"`{one_line(code, _MAX_QUOTED_LENGTH)}`" for code in codes]
        return f"The harness added {listed(_shortened(quoted, _MAX_ITEMS_LISTED))}."

    def describe(self) -> list[str]:
        """Return sentences that tell the user where the program came from, and how the harness changed it."""
        sentences = [self._describe_origin(), self._describe_additions(), self.launch_note]
        if any(step.has_fixed_typography for step in self.steps):
            sentences.append(TYPOGRAPHY_NOTE)
        if self.files:
            sentences.append(f"Files written for it: {listed(_shortened(list(self.files), _MAX_ITEMS_LISTED))}.")
        return [sentence for sentence in sentences if sentence]

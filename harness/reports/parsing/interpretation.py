"""A reading: one guess at the program that a report means."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from harness.base.text import listed, one_line
from harness.recipes.syntax.names import binds, nodes_of, reads, statement_of, undefined_names
from harness.recipes.syntax.statements import MENDED, tree_of

from .modules import imported_by
from .steps import Step

MOST_STEPS = 400


def _is_import(step: Step) -> bool:
    return isinstance(statement_of(step.code), ast.Import | ast.ImportFrom)


@dataclass(frozen=True)
class Interpretation:
    steps: tuple[Step, ...]
    kind: Literal["session", "shell", "script", "test"] = "session"
    """Statements typed at a prompt; commands; or one whole file, which Python or pytest runs."""
    files: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    launcher: str = ""
    args: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    """Packages that it runs and does not import."""
    homes: tuple[str, ...] = ()
    """Modules in which an undefined name is looked for first."""
    prepares: int = 0
    """How many of its first steps must run before any import is added."""
    made_up: tuple[str, ...] = ()
    """The files that a frame wrote by itself."""
    given: str = ""
    """The name of the probe, if this is one from outside and not the report's own code."""
    written_by: str | None = None

    @property
    def is_shell(self) -> bool:
        return self.kind == "shell"

    @cached_property
    def source(self) -> str:
        lines = [step.code for step in self.steps]
        if self.is_shell and re.search(r"[;\n]", "\n".join(lines)):
            # A later command must not hide that an earlier one has failed.
            lines = ["status=0", "trap 'status=$?' ERR", *lines, "exit $status"]
        if self.is_shell:
            lines = ["exec 2>&1", "set +e", *lines]
        return "\n".join(lines) + "\n"

    @cached_property
    def imports(self) -> tuple[str, ...]:
        """The modules that it needs, apart from its own files."""
        codes = [
            *(step.code for step in self.steps),
            *(self.files[name] for name in self.files if name.endswith(".py")),
        ]
        own = {part.removesuffix(".py") for name in self.files for part in name.split("/")}
        found = (name for tree in map(tree_of, codes) if tree for name in imported_by(tree))
        return tuple(name for name in dict.fromkeys(found) if name not in own)

    def adding(self, lines: Iterable[str]) -> "Interpretation":
        """Return the reading with these statements before the report's own."""
        added = tuple(map(Step, lines))
        return replace(self, steps=(*self.steps[: self.prepares], *added, *self.steps[self.prepares :]))

    def only(self, positions: Sequence[int]) -> "Interpretation":
        return replace(self, steps=tuple(self.steps[position] for position in positions))

    def needed_for(self, target: int) -> list[int]:
        """Return the positions of that step and of the earlier ones that lead up to it: those that touch a name it
        needs.
        """
        block = self.steps[target].block
        kept, names = [target], set(reads(self.steps[target].code))
        for position in reversed(range(target)):
            step = self.steps[position]
            is_beside = step.block is block and step.kind == "typed" and not step.result
            touches = step.kind == "typed" and not step.result and names.intersection(reads(step.code)) & self.variables
            prepares = step.kind == "added" and not _is_import(step)
            if binds(step.code) & {"*", *names} or is_beside or touches or prepares or position < self.prepares:
                kept.append(position)
                names.update(reads(step.code))
        return kept[::-1]

    def called_module(self, position: int) -> str | None:
        """Return the module whose function a step calls outermost, as `json` in `print(json.dumps(value))`."""
        functions = (node.func for node in nodes_of(self.steps[position].code) if isinstance(node, ast.Call))
        roots = (name for function in functions for name in reads(ast.unparse(function))[:1])
        root = next(roots, None)
        imports = (step.code for step in self.steps if _is_import(step) and root in binds(step.code))
        modules = [module for tree in map(tree_of, imports) if tree for module in imported_by(tree)]
        return root if root in modules else next(iter(modules), None)

    def within_block(self, positions: Sequence[int]) -> list[int]:
        """Narrow positions to the last one's block, imports and what was added, unless a name would then be missing."""
        block = self.steps[positions[-1]].block
        own = [at for at in positions if self.steps[at].block in (block, None) or _is_import(self.steps[at])]
        lacking, lacked = (undefined_names([self.steps[at].code for at in one]).keys() for one in (own, positions))
        return own if lacking <= lacked else list(positions)

    @cached_property
    def variables(self) -> set[str]:
        own = (step for step in self.steps if not _is_import(step))
        return set[str]().union(*(binds(step.code) for step in own))

    def in_words(self) -> list[str]:
        """Return what was read, and what was added around it."""
        positions = list(dict.fromkeys(step.block.place for step in self.steps if step.block))
        ours = dict.fromkeys(step.code for step in self.steps if step.kind in ("added", "shown"))
        added = [f"`{one_line(code, 80)}`" for code in ours]
        lines = [f"The probe was written by the model {self.written_by}."] if self.written_by else []
        lines += [f"The probe is {self.given}, and not the reporter's."] if self.given and not self.written_by else []
        lines += [f"Read from {listed(positions[:6])}."] if positions and not self.given else []
        lines += [f"Added: {listed(added[:8] + ['more'] * bool(added[8:]))}."] if added else []
        lines += [MENDED] * any(step.is_mended for step in self.steps)
        return lines + ([f"With the files {listed(list(self.files)[:8])}."] if self.files else [])

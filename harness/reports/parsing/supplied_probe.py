"""A probe that the user or a model supplies for a report. Only the program is replaced; the report still counts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.base.errors import InputError
from harness.base.model.report import Post
from harness.recipes.syntax.statements import split_statements, syntax_error
from harness.recipes.syntax.typography import fix_typography

from .blocks import Block
from .frames import django, launchers, plotting
from .interpret import with_result_steps, with_usual_imports
from .interpretation import MAX_STEPS, Interpretation
from .parsed import ParsedReport
from .steps import Step
from .user_files import read_text

# These frames add to a program. The others build a program of their own from the report.
_WRAPPING_FRAMES = (django.frame, plotting.frame, launchers.frame)


@dataclass(frozen=True)
class SuppliedProbe:
    """The Python file of `repro try REPORT --probe FILE`, or the script that a model wrote for `--model`."""

    name: str
    text: str
    written_by: str | None = None
    """The model, if the harness asked one for it."""

    @classmethod
    def read(cls, path: str) -> Self:
        return cls(name=path, text=read_text(path).replace("\r\n", "\n"))

    def interpretation(self) -> Interpretation:
        """Split the probe into statements. Raises InputError if it is not Python, is empty or is too long."""
        code = fix_typography(self.text)
        error = syntax_error(code)
        if error:
            raise InputError(f"{self.name}:{error.lineno}: this is not Python ({error.msg})")
        block = Block(Post(text=code), code, number=1)
        steps = [Step(statement, "typed", block) for statement, _ in split_statements(code)]
        if not 0 < len(steps) <= MAX_STEPS:
            raise InputError(f"{self.name} has {len(steps)} statements, and a probe needs 1 to {MAX_STEPS}")
        return Interpretation(
            tuple(with_result_steps(steps)), supplied_probe_name=Path(self.name).name, written_by=self.written_by
        )

    def framed(self, parsed: ParsedReport, subject: str) -> Interpretation:
        """Return the probe's interpretation, with the usual imports and the set-up that its framework needs."""
        interpretations = [self.interpretation()]
        for frame in _WRAPPING_FRAMES:
            interpretations = frame(parsed, subject, interpretations)
        return with_usual_imports(interpretations[0])

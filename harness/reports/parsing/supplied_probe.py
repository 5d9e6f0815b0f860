"""A probe from outside: the program of a report that has none. All else is still taken from the report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.base.errors import InputError
from harness.base.model.report import Post
from harness.recipes.document import Fault, decode
from harness.recipes.syntax.statements import mended, split, syntax_error

from .blocks import Block
from .frames import django, launchers, plotting
from .interpret import with_results, with_usual_imports
from .interpretation import MOST_STEPS, Interpretation
from .parsed import ParsedReport
from .script import read_file
from .steps import Step


@dataclass(frozen=True)
class SuppliedProbe:
    name: str
    text: str
    written_by: str | None = None
    """The model, if the harness has asked one for it."""

    @classmethod
    def read(cls, path: str) -> Self:
        try:
            return cls(path, decode(read_file(Path(path))).replace("\r\n", "\n"))
        except Fault as fault:
            raise InputError(f"{path}:{fault.line}: {fault}") from None

    def interpretation(self) -> Interpretation:
        """Take the probe apart into statements. Raises InputError if it is no Python that does something."""
        code = mended(self.text)
        if error := syntax_error(code):
            raise InputError(f"{self.name}:{error.lineno}: this is not Python ({error.msg})")
        block = Block(Post(text=code), code, number=1)
        steps = [Step(statement, "typed", block) for statement, _ in split(code)]
        if not 0 < len(steps) <= MOST_STEPS:
            raise InputError(f"{self.name} has {len(steps)} statements, and a probe needs 1 to {MOST_STEPS}")
        return Interpretation(tuple(with_results(steps)), given=Path(self.name).name, written_by=self.written_by)

    def framed(self, parsed: ParsedReport, subject: str) -> Interpretation:
        """Return the reading inside the frames that go around a program. The others make programs of their own."""
        interpretations = [self.interpretation()]
        for one in (django, plotting, launchers):
            interpretations = one.frame(parsed, subject, interpretations)
        return with_usual_imports(interpretations[0])

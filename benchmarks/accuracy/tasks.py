"""Read issues and their fixes from a file in the format of SWE-bench."""

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from benchmarks.loopback_github import Issue


class Task(BaseModel):
    """One real issue, with the patch by which the maintainers fixed it."""

    instance_id: str = Field(pattern=r"^\w[\w.-]*-\d+$")
    repo: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    problem_statement: str
    """The title on the first line, and then the body."""
    hints_text: str = ""
    """All comments, joined into one text."""
    created_at: str
    patch: str

    @property
    def issue(self) -> Issue:
        title, _, body = self.problem_statement.partition("\n")
        comments = (self.hints_text,) if self.hints_text.strip() else ()
        number = int(self.instance_id.rpartition("-")[2])
        return Issue(number, title, body, comments, self.created_at)


def read_tasks(path: Path) -> list[Task]:
    """Read a file of JSON lines. Raises ValueError, which names the line, if one is not a task."""
    tasks = []
    for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        try:
            tasks.append(Task.model_validate_json(line))
        except ValidationError as error:
            first = error.errors()[0]
            field = "".join(f"{name}: " for name in first["loc"])
            raise ValueError(f"{path}:{number}: {field}{first['msg']}") from None
    return tasks

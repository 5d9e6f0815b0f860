"""What somebody filed: an issue with its comments, or the text of a file."""

from datetime import datetime

from .values import value


@value
class Post:
    """An issue's own text, or one comment."""

    text: str
    comment: int | None = None
    """The comment's id."""
    author: str = ""
    by_maintainer: bool = False
    day: datetime | None = None

    @property
    def name(self) -> str:
        return "the report" if self.comment is None else f"comment {self.comment}"


@value
class Report:
    name: str
    """For the recipe."""
    address: str
    """What `repro try` takes to read it again."""
    title: str = ""
    posts: tuple[Post, ...]
    """The one that the user pointed at comes first."""
    repository: str | None = None
    """The address of the repository whose issue this is."""
    day: datetime | None = None
    was_answered: bool = False
    """Whether the thread has a comment with the harness's marker. That is not among the posts."""

    @property
    def text(self) -> str:
        return "\n".join([self.title, *(post.text for post in self.posts)])

"""A bug report, before it is parsed."""

from datetime import datetime

from .values import value


@value
class Post:
    """An issue's own text, or one comment."""

    text: str
    comment: int | None = None
    """The comment's id. None for the issue's own text."""
    author: str = ""
    by_maintainer: bool = False
    day: datetime | None = None

    @property
    def name(self) -> str:
        """How messages refer to it."""
        if self.comment is None:
            return "the report"
        return f"comment {self.comment}"


@value
class Report:
    """An issue with its comments, or the text of a file."""

    name: str
    """The name that its recipe gets."""
    address: str
    """The URL or path with which `repro try` can read it again."""
    title: str = ""
    posts: tuple[Post, ...]
    """The post that the user linked to comes first."""
    repository: str | None = None
    """The URL of the repository that the issue belongs to."""
    day: datetime | None = None
    was_answered: bool = False
    """Whether the thread has a comment with the harness's marker. That comment is not in `posts`."""

    @property
    def text(self) -> str:
        return "\n".join([self.title, *(post.text for post in self.posts)])

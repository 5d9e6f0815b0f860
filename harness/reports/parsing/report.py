"""Load a report from a file, from stdin or from GitHub."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.base.errors import InputError
from harness.base.model.python import AUTO
from harness.base.model.report import Post, Report
from harness.recipes import probe_check
from harness.recipes.syntax.statements import is_json
from harness.sources.clients import Sources
from harness.sources.github import Comment, GitHub, Issue

from .user_files import decode_text, read_bytes

MARKER = "<!-- repro-harness -->"
"""Each comment that `repro triage` writes begins with this."""
_MAX_BYTES = 1 << 20
_MAX_COMMENTS = 500
_MAINTAINER_ROLES = ("OWNER", "MEMBER", "COLLABORATOR")
# "ada commented on May 3": the start of a comment, in a thread that was copied from its web page.
_COMMENT_HEADER = re.compile(
    r"(?m)^[#* ]{0,8}(?!I )(?:@?[\w-]{1,40}\** ){1,3}(?:commented|replied)(?: on .{0,30}| .{0,20} ago)?[:* \r]{0,4}$"
)
_PROMPT_OR_FENCE = re.compile(rb"(?m)^(>>> |In \[\d+\]: |\$ |```)")


def _is_url(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def is_script(address: str) -> bool:
    """Say whether the argument of `repro try` is a script or a notebook, as opposed to the text of a report."""
    path = Path(address)
    suffix = path.suffix.lower()
    if address == "-" or _is_url(address) or suffix in (".md", ".markdown"):
        return False
    # `read_script` has the message for a recipe and for a missing file.
    if suffix in (".ipynb", ".yaml", ".yml") or not path.is_file():
        return True
    data = read_bytes(path)
    if is_json(data.decode("utf-8-sig", "replace")):
        raise InputError(f"{address} is JSON, and not Python; give the report's text, its URL, or a script")
    try:
        probe_check.parse(address, data, (AUTO,))
    except ValueError:
        return suffix == ".py" and not _PROMPT_OR_FENCE.search(data)
    return True


def _check_limits(address: str, *, size: int = 0, comments: int = 0) -> None:
    if size > _MAX_BYTES or comments > _MAX_COMMENTS:
        raise InputError(f"{address}: a report may have at most {_MAX_BYTES >> 20} MiB and {_MAX_COMMENTS} comments")


def _issue_address(github: GitHub, issue: Issue) -> str:
    return f"{github.page}/issues/{issue.number}"


def fetch_comments(github: GitHub, issue: Issue) -> list[Comment]:
    """Fetch the comments on an issue. Raises InputError if it has too many."""
    _check_limits(_issue_address(github, issue), comments=issue.comments)
    if not issue.comments:
        return []
    return github.comments(issue.number, _MAX_COMMENTS + 1)


def _as_post(comment: Comment) -> Post:
    return Post(
        text=comment.body or "",
        comment=None if isinstance(comment, Issue) else comment.id,
        author=comment.author,
        day=comment.created_at,
        by_maintainer=comment.author_association in _MAINTAINER_ROLES,
    )


def _is_harness_answer(comment: Comment) -> bool:
    return (comment.body or "").startswith(MARKER)


def report_from_issue(github: GitHub, issue: Issue, comments: Sequence[Comment]) -> Report:
    """Make a report from an issue and its comments.

    A comment that the harness wrote is not part of the report, whoever posted it.
    If the user's URL points at a comment, the report is that comment followed by the issue's own text.
    """
    address = _issue_address(github, issue)
    issue_post = _as_post(issue)
    posts = [issue_post, *(_as_post(comment) for comment in comments if not _is_harness_answer(comment))]
    size = sum(len(post.text.encode(errors="replace")) for post in posts)
    _check_limits(address, size=size, comments=len(comments))
    if github.comment:
        chosen = [post for post in posts if post.comment == github.comment]
        if not chosen:
            raise InputError(f"{address} has no comment {github.comment}")
        posts = [*chosen, issue_post]
        address += f"#issuecomment-{github.comment}"
    _, _, repository_name = github.name.partition("/")
    return Report(
        name=f"{repository_name}_{issue.number}",
        address=address,
        title=issue.title,
        posts=tuple(posts),
        repository=github.page,
        day=issue.created_at,
        was_answered=any(map(_is_harness_answer, comments)),
    )


def report_from_text(name: str, address: str, text: str) -> Report:
    """Make a report from Markdown. A heading on its first line is the title, and its comments are numbered from 1."""
    title = ""
    first_line, _, rest = text.lstrip().partition("\n")
    if first_line.startswith(("# ", "## ")):
        title = first_line.strip("# \r")
        text = rest
    issue_text, *comment_texts = _COMMENT_HEADER.split(text)
    comments = [Post(text=body, comment=number) for number, body in enumerate(comment_texts[:_MAX_COMMENTS], 1)]
    return Report(name=name, address=address, title=title, posts=(Post(text=issue_text), *comments))


def _fetch_issue(url: str, sources: Sources) -> Report:
    github = GitHub(sources, url)
    if not github.number:
        raise InputError(f"{url} is a repository; give an issue's address, or use `repro triage`")
    issue = github.issue(github.number).model_copy(update={"number": github.number})
    return report_from_issue(github, issue, fetch_comments(github, issue))


def read_report(address: str, sources: Sources) -> Report:
    """Load a report. `address` is an issue's URL, a file's path, or "-" for stdin."""
    if _is_url(address):
        return _fetch_issue(address, sources)
    if address == "-":
        name = "report"
        name_in_errors = "stdin"
        data = sys.stdin.buffer.read(_MAX_BYTES + 1)
    else:
        name = Path(address).stem
        name_in_errors = address
        data = read_bytes(Path(address))
    _check_limits(name_in_errors, size=len(data))
    return report_from_text(name, address, decode_text(data, name_in_errors))

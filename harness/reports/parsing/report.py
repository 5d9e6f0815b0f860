"""Get a report from a file, from stdin or from GitHub."""

import re
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from harness.base.errors import InputError
from harness.base.model.python import AUTO
from harness.base.model.report import Post, Report
from harness.recipes import probe_check
from harness.recipes.document import Fault, decode
from harness.recipes.syntax.statements import is_json
from harness.sources.clients import Sources
from harness.sources.github import Comment, GitHub, Issue

from .script import read_file

MOST_BYTES = 1 << 20
MOST_COMMENTS = 500
# Begins each comment that `repro triage` writes.
MARKER = "<!-- repro-harness -->"
_MAINTAINERS = ("OWNER", "MEMBER", "COLLABORATOR")
# Begins a comment in a thread that was copied from its page.
_COMMENTED = re.compile(
    r"(?m)^[#* ]{0,8}(?!I )(?:@?[\w-]{1,40}\** ){1,3}(?:commented|replied)(?: on .{0,30}| .{0,20} ago)?[:* \r]{0,4}$"
)
_PROMPT = re.compile(rb"(?m)^(>>> |In \[\d+\]: |\$ |```)")


def is_script(given: str) -> bool:
    """Say whether it is a script or a notebook, and so a report of one block."""
    path = Path(given)
    if given == "-" or re.match(r"https?://", given) or path.suffix.lower() in (".md", ".markdown"):
        return False
    if path.suffix.lower() in (".ipynb", ".yaml", ".yml") or not path.is_file():
        return True
    data = read_file(path)
    if is_json(data.decode("utf-8-sig", "replace")):
        raise InputError(f"{given} is JSON, and not Python; give the report's text, its URL, or a script")
    try:
        probe_check.parse(given, data, (AUTO,))
    except ValueError:
        return path.suffix.lower() == ".py" and not _PROMPT.search(data)
    return True


def _check_size(address: str, size: int, comments: int = 0) -> None:
    if size > MOST_BYTES or comments > MOST_COMMENTS:
        raise InputError(f"{address}: a report may have at most {MOST_BYTES >> 20} MiB and {MOST_COMMENTS} comments")


def comments_on(github: GitHub, issue: Issue) -> list[Comment]:
    _check_size(f"{github.page}/issues/{issue.number}", 0, issue.comments)
    return github.comments(issue.number, MOST_COMMENTS + 1) if issue.comments else []


def _post(written: Comment) -> Post:
    return Post(
        text=written.body or "",
        comment=None if isinstance(written, Issue) else written.id,
        author=written.author,
        day=written.created_at,
        by_maintainer=written.author_association in _MAINTAINERS,
    )


def of_issue(github: GitHub, issue: Issue, comments: Sequence[Comment]) -> Report:
    """Make a report of an issue and its comments.

    An answer of the harness's own is no part of the report, whoever posted it.
    """
    address = f"{github.page}/issues/{issue.number}"
    posts = [_post(issue), *(_post(one) for one in comments if not (one.body or "").startswith(MARKER))]
    _check_size(address, sum(len(post.text.encode(errors="replace")) for post in posts), len(comments))
    if github.comment:
        chosen = [post for post in posts if post.comment == github.comment]
        if not chosen:
            raise InputError(f"{address} has no comment {github.comment}")
        posts, address = [*chosen, posts[0]], f"{address}#issuecomment-{github.comment}"
    return Report(
        name=f"{github.name.partition('/')[2]}_{issue.number}",
        address=address,
        title=issue.title,
        posts=tuple(posts),
        repository=github.page,
        day=issue.created_at,
        was_answered=any((one.body or "").startswith(MARKER) for one in comments),
    )


def of_text(name: str, address: str, text: str) -> Report:
    first, _, rest = text.lstrip().partition("\n")
    title, body = (first.strip("# \r"), rest) if re.match(r"#{1,2} ", first) else ("", text)
    posts = (Post(text=text, comment=number or None) for number, text in enumerate(_COMMENTED.split(body)))
    return Report(name=name, address=address, title=title, posts=tuple(islice(posts, MOST_COMMENTS + 1)))


def read_report(given: str, sources: Sources) -> Report:
    if re.match(r"https?://", given):
        github = GitHub(sources, given)
        if not github.number:
            raise InputError(f"{given} is a repository; give an issue's address, or use `repro triage`")
        issue = github.issue(github.number).model_copy(update={"number": github.number})
        return of_issue(github, issue, comments_on(github, issue))
    label = "stdin" if given == "-" else given
    data = sys.stdin.buffer.read(MOST_BYTES + 1) if given == "-" else read_file(Path(given))
    _check_size(label, len(data))
    try:
        return of_text("report" if given == "-" else Path(given).stem, given, decode(data))
    except Fault as fault:
        raise InputError(f"{label}:{fault.line}: {fault}") from None

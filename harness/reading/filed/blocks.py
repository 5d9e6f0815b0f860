"""Split a report's Markdown into prose and blocks, and tell what each block is."""

import ast
import html
import re
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from markdown_it import MarkdownIt

from ...model.python import AUTO
from ...recipe import probe_check
from ...text import one_line

Kind = Literal["python", "fragment", "session", "shell", "text"]
ERROR_LINE = re.compile(
    r"(?m)^(?:E +|\s*\| )?((?:\w+\.)*[A-Z]\w*(?:Error|Exception|Exit|Interrupt|Iteration|Group))(?::[ \t]*(.*)| *)$"
)
# As in "$ ", "(venv) me@box:~/x$ ", "[me@box x]$ ", "me@box x % ", or a folder and an arrow.
SHELL_PROMPT = re.compile(r"(?:\([\w.-]+\) ?)?(?:[~/]\S* |\S+@\S+ (?:\S+ ?)?)?(?:\S*[$\u276f]|%|root@\S+#) +(.*)")
_PYTHON = {"python", "py", "python3", "py3", "ipython", "pycon"}
_SHELL = {"bash", "sh", "shell", "zsh", "console"}
_COMMAND = re.compile(r"\s*(#.*\n\s*)*(\w+=\S+ )*(pip3?|uv|python3?|pytest|cd|mkdir|echo|cat|export) (?![ :]*v?\d\.\d)")
_SESSION = re.compile(r"(?m)^\s*(>>>( |$)|In ?\[\d*\]: )")
_TRACEBACK = re.compile(r'(?m)^\s*(Traceback \(most recent call last\)|File "[^"]+", line \d+)|-{20,}\n\w+ +Traceback')
_FILE_NAME = re.compile(
    r"(?<![\w./:-])((?:[\w-]+/)*[\w-]+\.(?:pyi?|toml|cfg|ini|txt|json|ya?ml|csv|tsv|xml|html|j2|md|rst|sql|env))(?![\w/])"
)


@dataclass(frozen=True)
class Block:
    kind: Kind
    text: str
    lead: str
    """The prose between it and the block or heading before it."""
    heading: str
    file: str | None = None
    older_release: str | None = None
    """The release that it is from, if a like block is from a newer one and nothing says which of them is wrong."""


@dataclass(frozen=True)
class Page:
    title: str
    prose: str
    blocks: tuple[Block, ...]
    has_image: bool


def parses(code: str) -> ast.Module | None:
    with suppress(ValueError):
        return probe_check.parse("report", code.encode(errors="replace"), (AUTO,)) or ast.Module([], [])
    return None


def _is_code(text: str) -> bool:
    """A value or an error's line often parses too."""
    module = parses(without_magics(text))
    if not module:
        return False
    statements = [one for one in module.body if not isinstance(one, ast.Expr | ast.AnnAssign)]
    return bool(statements or re.search(r"(?m)^(print|\w+\.[\w.]+)\(", text))


def without_magics(code: str) -> str:
    return (
        code
        if parses(code)
        else re.sub(
            r"(?m)^([ \t]*)(?:%time(?:it)? +(?=\S)|([%!]\w.*))",
            lambda found: found[1] + (f"pass  # {found[2]}" if found[2] else ""),
            code,
        )
    )


def _kind(text: str, language: str) -> Kind:
    if _SESSION.search(text):
        return "session"
    if (typed := SHELL_PROMPT.match(text.lstrip())) and re.match(r"[\w./]", typed[1]):
        return "shell"
    if language in _PYTHON | {""} and _is_code(text):
        return "python"
    if _COMMAND.match(text) and language in _SHELL | _PYTHON | {""}:
        return "shell"
    if re.search(r"(?m)^(import|from) \w", text) and _is_code(text):
        return "python"
    looks_like_code = re.search(r"(?m)^\s*(def|class|import|from|for|with|try|except|return|@\w+)\b", text)
    return "fragment" if looks_like_code and not (_TRACEBACK.search(text) or ERROR_LINE.search(text)) else "text"


def _named_file(text: str, lead: str, info: str) -> str | None:
    """From the fence, a comment on its first line, or the end of the prose before it."""
    first, last = text.partition("\n")[0], lead.strip().rpartition("\n")[2]
    comment = first if re.fullmatch(r"#\s*(file(name)?:|content of)?\s*\S+", first, re.I) else ""
    names = _FILE_NAME.findall(last)
    announced = len(last) < 60 or re.search(r"\b(save|saved|file|named|called|create|put)\b", last, re.I)
    ran = re.search(r"\b(run|runs|running|ran|output|prints?|gives?|error|line \d+|source)\b", last, re.I)
    found = [
        *_FILE_NAME.findall(info),
        *_FILE_NAME.findall(comment),
        *(names if len(names) == 1 and announced and not ran else ()),
    ]
    return found[0] if found else None


def _pieces(text: str, language: str) -> list[tuple[Kind, str]]:
    """Reporters often paste the code and what it printed into one block."""
    kind = _kind(text, language)
    cut = _TRACEBACK.search(text) or ERROR_LINE.search(text)
    if kind in ("text", "fragment") and cut and _is_code(text[: cut.start()]):
        return [("python", text[: cut.start()]), ("text", text[cut.start() :])]
    if kind == "shell" and cut and not SHELL_PROMPT.match(text.lstrip()):
        return [("shell", text[: cut.start()]), ("text", text[cut.start() :])]
    return [(kind, text)]


def _fenced(text: str) -> str:
    """The text with its HTML and its bare sessions turned into what the parser keeps whole."""
    text = re.sub(r"(?s)<!--.*?-->", "", text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " "))
    text = re.sub(
        r"(?im)^[ \t]*(?:</?(?:details|p)>|<summary>(.*?)</summary>)+", lambda found: f"\n{found[1] or ''}\n", text
    )
    text = re.sub(
        r"(?is)<pre>(?:<code>)?\n?(.*?)(?:</code>)?</pre>",
        lambda found: f"\n```\n{html.unescape(found[1])}\n```\n",
        text,
    )
    if re.search(r"(?m)^\s*(```|~~~)", text):
        return text
    if re.match(r"\s*(Python \d.*\n(.*\n){1,3})?(>>> |In \[\d+\]: |\$ )", text):
        return f"````\n{text}\n````"
    chunks, inside = re.split(r"\n[ \t]*\n", text), False
    for place, chunk in enumerate(chunks):
        continues = inside and chunk.startswith((" ", "\t"))
        inside = continues or (
            not chunk.startswith(("    ", "\t"))
            and (_kind(chunk, "") in ("python", "session", "shell", "fragment") or bool(_TRACEBACK.match(chunk)))
        )
        chunks[place] = f"````\n{chunk}\n````" if inside else chunk
    # A script with blank lines in it is one block.
    return re.sub(r"\n````\n\n````\n(?!Traceback)", "\n\n", "\n\n".join(chunks))


def read_page(text: str) -> Page:
    blocks: list[Block] = []
    prose: list[str] = []
    heading = lead = ""
    tokens = MarkdownIt("commonmark").parse(_fenced(text))
    for before, token in pairwise([None, *tokens]):
        if token and token.type in ("inline", "html_block"):
            prose.append(token.content)
            is_heading = before is not None and before.type == "heading_open"
            is_heading |= bool(re.fullmatch(r"\*\*[^*]+\*\*:?", token.content)) and not _FILE_NAME.search(token.content)
            heading, lead = (token.content, "") if is_heading else (heading, f"{lead}\n{token.content}")
            if len(prose) == 1 and ((before and before.tag == "h1") or len(heading.split()) > 5):
                # The title's words, such as "should" or "version", say nothing of the blocks below it.
                heading = ""
        elif token and token.type in ("fence", "code_block") and token.content.strip():
            content, language = (
                textwrap.dedent(token.content).strip("\n"),
                "".join(re.findall(r"^\w+", token.info.strip().lower())),
            )
            for kind, piece in _pieces(content, language):
                is_file = kind in ("python", "text", "fragment") and not _TRACEBACK.search(piece)
                name = _named_file(piece, lead or heading, token.info) if is_file else None
                blocks.append(
                    Block(
                        kind,
                        piece,
                        lead,
                        heading,
                        None if kind == "text" and (name or "").endswith(".py") and not parses(piece) else name,
                    )
                )
                lead = ""
    whole = "\n".join(prose)
    return Page(
        one_line(prose[0].partition("\n")[0], 150) if prose else "",
        whole,
        tuple(blocks),
        bool(re.search(r"<img |!\[", whole)),
    )

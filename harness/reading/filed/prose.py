"""What a report says outside its blocks: values, commands and packages."""

import re
from itertools import product

from markdown_it import MarkdownIt

from ..modules import distributions
from .blocks import Page
from .tone import is_about_right

_CHECKERS = {"mypy": r"error: .*  \[[\w-]+\]$", "pylint": r"[CRWEF]\d{4}: "}


def inline_values(page: Page, has_others: bool) -> list[str]:
    """As in: it prints `[1, 2]`. Beside other output, what it "printed" is likely to be what it should."""
    past = "" if has_others else "|printed|returned"
    verb = rf"(?i:prints?|returns?|gives?|gets?|got|outputs?|shows|is{past})"
    found = re.finditer(rf"([^.`\n]*\b{verb}\b:?(?: an?| back)?) (?:`([^`\n]+)`|(None|True|False)\b)", page.prose)
    values = (match[2] or match[3] for match in found if not is_about_right(match[1]))
    return ["None" if value == "NoneType" else value for value in values]


def _tables(page: Page) -> list[list[list[str]]]:
    tables: list[list[list[str]]] = []
    for text in re.findall(r"(?m)(?:^\|.*\n?)+", page.prose):
        tables.append([])
        for token in MarkdownIt("commonmark").enable("table").parse(text):
            if token.type == "tr_open":
                tables[-1].append([])
            elif token.type == "inline" and tables[-1]:
                tables[-1][-1].append(token.content)
    return tables


def table_values(page: Page) -> list[str]:
    """Of a table that sets what was seen beside what is right, the former where the two differ."""
    values = []
    for heads, *rows in filter(None, _tables(page)):
        right = [is_about_right(head) or bool(re.search(r"(?i)\b(right|want\w*)\b", head)) for head in heads]
        seen = [
            place
            for place, head in enumerate(heads)
            if re.search(r"(?i)\d\.\d|actual|got|observed|result|output", head)
        ]
        seen = [place for place in seen if not right[place]]
        for row in rows if len(seen) == 1 and any(right) else ():
            cells = [next(iter(re.findall("`([^`]+)`", cell)), cell) for cell in row]
            if cells[seen[0]] != cells[right.index(True)]:
                values.append(cells[seen[0]])
    return values


def command_on_a_file(page: Page) -> tuple[str, str] | None:
    """As in: running `isort draft.py`; or the checker whose messages it quotes. The command, and its file."""
    for one in re.finditer(r"`((\w+)(?: [\w=-]+)* ([\w-]+\.\w+)((?: [\w=.-]+)*))`", page.prose):
        if one[2] in distributions() or (one[2] in ("python", "python3") and one[1] != f"{one[2]} {one[3]}"):
            return one[1], one[3]
    for (checker, message), block in product(_CHECKERS.items(), page.blocks):
        if found := re.search(rf"(?m)^([\w-]+\.pyi?):[\d:]+ {message}", block.text):
            return f"{checker} {found[1]}", found[1]
    return None


def only_module_named(page: Page, repository: str | None) -> str | None:
    """The module of the repository's package or, if it names just one by an unmistakable name, of that."""
    words = {word.lower().replace("-", "_") for word in re.findall(r"[A-Za-z][\w-]+", page.prose)}
    if (own := (repository or "").lower().replace("-", "_")) in distributions():
        return own
    named = words.intersection(distributions())
    return named.pop() if len(named) == 1 else None

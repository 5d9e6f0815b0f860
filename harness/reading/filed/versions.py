"""The versions that a report names, and whether it says that they work."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ...model.python import released
from ..modules import distributions
from .blocks import Page
from .tone import is_about_right

_VERSION = r"v?(\d+(?:\.\d+)+(?:\.?(?:a|b|rc|dev|post)\d+)*)(?!\.?\w)"
_BETWEEN = (
    r"(?:[`*'\" \t|(]|\.__version__|[-_ ]?[Vv]ersion\b|\(s\)|==?|:|\bis\b|\bto\b|\bfrom\b|-(?=\d)|,(?= version))+"
)


@dataclass(frozen=True)
class Mentions:
    affected: tuple[Version, ...]
    """The likeliest first."""
    working: tuple[Version, ...]


def _clause(text: str, start: int, end: int) -> str:
    edge = r"[.!?;]\s|\n|\b(?:but|whereas|while|however)\b"
    return (
        re.split(edge, text[max(0, start - 200) : start])[-1]
        + text[start:end]
        + re.split(edge + r"|,? and (?=\w+ (?:in|on|with) )", text[end : end + 200])[0]
    )


def _spelled(names: Iterable[str]) -> str:
    return "|".join(re.sub(r"[-_.]", "[-_.]", name) for name in names)


def listed_versions(text: str) -> dict[str, str]:
    """Lines such as `numpy==1.2`, `numpy : 1.2` or `- numpy version: 1.2`, as from `pip freeze` or an issue form."""
    found: dict[str, str] = {}
    text = re.sub(r"(?m)^Name: (\S+)\nVersion: ", r"\1==", text)
    for name, version in re.findall(
        rf"(?m)^[-*|`\s]*([A-Za-z][\w.-]*?){_BETWEEN}{_VERSION}[^\s]*[ \t`|]*(?:\S+ *){{0,2}}$", text
    ):
        found.setdefault(canonicalize_name(name), version)
    return found


def python_of(text: str) -> str | None:
    found = re.search(rf"(?i)\bpython(?:{_BETWEEN}|\s*)(3\.\d+)", text)
    return found[1] if found and found[1] in released() else None


def _under_another_name(page: Page) -> str:
    """Items such as "UltraJSON: 2.0.2", whose name is no system's and no known package's."""
    items = re.findall(r"(?m)^(\W*([A-Za-z][\w-]*)(?: version)?\W*:\W+\d+\.\d+\.\d+)$", page.prose)
    known = {*map(str.lower, distributions()), *distributions().values()}
    others = r"(?i)python|os|ubuntu|macos|debian|cuda|pip|uv|conda|gcc|node|postgres"
    return "\n".join(item for item, name in items if name.lower() not in known and not re.match(others, name))


def mentions(page: Page, names: Collection[str], releases: Collection[Version]) -> Mentions:
    """`names` are the package's and its modules'. A bare number counts if it is a release and follows no other name."""
    listings = "\n".join(block.text for block in page.blocks if block.kind != "python")
    for module, alias in re.findall(r"import (\w+) as (\w+)", listings):
        listings = re.sub(rf"\b{alias}(?=\.__version__)", module, listings)
    comments = "\n".join(re.findall(r"#.*", "\n".join(block.text for block in page.blocks if block.kind == "python")))
    named = (
        rf"(?i)(?<![\w-])(?:{_spelled(names)})(?:{_BETWEEN}|(?<=__version__)\)?\n['\"]?"
        rf"|\.__version__\)?\n(?:Out.\d+.: )?['\"]?){_VERSION}"
    )
    bare = rf"(?im)(?:^|\b(?:version|with|in|on|since|to|from|until|of|and|using|under|as)\b)[\s`*:]*{_VERSION}"
    older = (Version(block.older_release) for block in page.blocks if block.older_release)
    found = {version: True for version in older if version in releases}
    stated = rf"(?im)^\W*(?:(?:{_spelled(names)}) )?version\W*\n+\W*{_VERSION}"
    # An issue form asks for the version under a heading of its own.
    asked = rf"(?i)^(?:.*\b(?:{_spelled(names)})\b.*version|\W*version)"
    answers = "\n".join(
        block.text.strip().partition("\n")[0] for block in page.blocks if re.search(asked, block.heading)
    )
    for pattern, text in (
        (stated, page.prose),
        (rf"(?m)^{_VERSION}$", answers),
        (named, page.prose),
        (named, listings),
        (named, comments),
        # As `pip show` or JSON has it.
        (rf"(?i)(?<![\w-])(?:{_spelled(names)})\W{{1,12}}version\W{{1,6}}{_VERSION}", listings),
        (bare, page.prose),
        (r"(?m)(\d+\.\d+\.\d+)$", _under_another_name(page)),
    ):
        for match in re.finditer(pattern, text):
            with suppress(InvalidVersion):
                version, clause = Version(match[1]), _clause(text, *match.span(1))
                others = pattern is bare and re.search(
                    r"(?i)(python|os|ubuntu|macos|cuda)\W+(version\W+)?$", text[: match.start(1)][-30:]
                )
                if version in releases and not others:
                    left = re.search(rf"(?i)\bfrom (\S+ )?\W?v?{re.escape(match[1])}\W* to\b", clause)
                    found.setdefault(
                        version,
                        bool(left) != bool(re.search(r"(?i)downgrad|revert", clause))
                        if left
                        else is_about_right(clause),
                    )
    return Mentions(tuple(one for one in found if not found[one]), tuple(one for one in found if found[one]))

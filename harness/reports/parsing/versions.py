"""The versions that a report names, and those of them that it calls good."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.base.model.python import released
from harness.base.model.release import ReleaseMap
from harness.base.model.report import Post

from .parsed import ParsedReport

_VERSION = r"(?<![\w.])(?:v\.?)?(\d{1,4}(?:\.\d{1,4}){1,3})((?:\.?(?:a|b|rc|dev|post)\d*)*)(?!\.?\d)"
_LISTED = re.compile(
    rf"(?m)^[-*|` \t]{{0,12}}([A-Za-z][\w.-]{{0,60}}?)(?:\.__version__|[ _][Vv]ersion)?[`*'\" \t|=:,]{{1,40}}{_VERSION}"
)
# What may stand between a package's name and its version, or before a version that follows no name.
_FILLER = re.compile(r"(?i)version(?:s|\(s\))?|__version__|release|out|print|is|was|the|a|main|master|v|\d+|x")
_JOINING = re.compile(r"(?i)with|in|on|since|to|from|until|of|and|or|using|under|as|than|for|like|between|at")
_SYSTEMS = ("python", "os", "linux", "ubuntu", "debian", "macos", "windows", "cuda", "gcc", "pip", "conda")
_CLAUSE_END = re.compile(r"(?i)[.!?;]\s|\n|\b(?:but|whereas|while|however)\b|, (?:and|now)\b")
_GOOD = re.compile(
    r"(?i)\b(?:work(?:s|ed)?|was working|fine|ok|okay|passe[sd]|green|good|no (?:problem|error|issue)s?"
    r"|as (?:it should|expected)|pinning|downgrad\w+ to|back to|not (?:occur|happen)|(?:upgrad|updat|migrat)\w+ from)\b"
)
_BRANCH = re.compile(r"(?i)\b(main|master|trunk|git|dev|development|nightly)\b")
_AS_WELL = re.compile(r"(?i)\b(and|or|also|too|both|well)\b|\d\.\d|, *(the |current |latest )*(main|master)\b")
_STILL = re.compile(
    r"(?i)\b(still|same|also|too|as well|persists?|reproduc\w+|confirm\w*|happens?|seeing|not fixed|no luck)\b"
    r"|n[o']t (help|fix|solve)"
)
_CURED = re.compile(
    r"(?i)(?<!not )(?<!n't )\b(fixed|resolved|solved|gone)\b"
    r"|(n[o']t|unable to|no longer) (\w+ )?(reproduc|see|happen|occur)"
    r"|\bwill\b|^\W*(is|are|does|do|can|could|has|have)\b.*\?"
)
# Begins an afterthought, which takes nothing back: "Still broken in 1.1, although the changelog calls it fixed."
_AFTERTHOUGHT = re.compile(r"(?i),? (?:although|though|even though|despite)\b|, (?=will|can|could|please)")
_THE_LATEST = re.compile(r"(?i)\b(?:the )?(?:latest|newest|most recent|current) (?:release|version)\b")
_REGRESSION = re.compile(
    r"(?i)\b(regression\b|upgrad(ed|ing)|no longer|used to work)|\b(since|after|broke|broken)\b.{0,40}\d\.\d"
)
_BAD = re.compile(
    r"(?i)(?:not|n't|longer|never|stopped) (?:\w+ )?work"
    r"|\b(?:fail\w*|br[eo]a?k\w*|crash\w*|bug|wrong|raises|incorrect\w*)\b"
)


@dataclass(frozen=True)
class VersionMentions:
    named: tuple[Version, ...] = ()
    """The releases that the report names and does not call good, the newest first."""
    good: tuple[Version, ...] = ()
    in_development: tuple[Version, ...] = ()
    """Those of the named ones of which it ran a development version."""
    unreleased: bool = False
    """Whether it was filed against a development version."""
    is_regression: bool = False
    """Whether it says that an earlier release did better."""


@dataclass(frozen=True)
class ComparedPins:
    """Two lists of pins that differ in one package."""

    package: str
    good: str
    bad: str
    others: dict[str, str]


def listed_versions(text: str) -> dict[str, str]:
    """Read versions from lines such as `numpy==1.2`, `numpy : 1.2` or `- numpy version: 1.2`, as from `pip freeze` or
    an issue form.
    """
    found: dict[str, str] = {}
    for name, version, _ in _LISTED.findall(re.sub(r"(?m)^Name: (\S+)\nVersion: ", r"\1==", text)):
        found.setdefault(canonicalize_name(name), version)
    return found


def compared_pins(text: str) -> ComparedPins | None:
    """Find the one package in which two lists of pins differ.

    The list whose lead calls it good is the good one; without such a word, the older.
    """
    lists, lead = list[tuple[str, dict[str, str]]](), ""
    for line in filter(str.strip, text.split("\n")):
        pins = {name: pin for name, pin in listed_versions(line[:300]).items() if may_be_a_package(name)}
        if pins and (lead or not lists or pins.keys() & lists[-1][1].keys()):
            lists.append((lead, {}))
        if pins:
            lists[-1][1].update(pins)
        lead = "" if pins else lead if _LISTED.match(line[:300]) else line[:300]
    for (first_lead, first), (second_lead, second) in pairwise(lists):
        common = first.keys() & second.keys()
        if len(common) > 1 and len(moved := [name for name in common if first[name] != second[name]]) == 1:
            sides = [(first_lead, first[moved[0]]), (second_lead, second[moved[0]])]
            good, bad = sorted(
                sides, key=lambda one: (bool(_BAD.search(one[0])), not _GOOD.search(one[0]), Version(one[1]))
            )
            return ComparedPins(moved[0], good[1], bad[1], {name: first[name] for name in common - {moved[0]}})
    return None


def may_be_a_package(word: str) -> bool:
    """Say whether a word that stands before a version could be the name of a package."""
    return not (_FILLER.fullmatch(word) or _JOINING.fullmatch(word) or word in _SYSTEMS)


def python_of(text: str) -> str | None:
    found = re.search(r"(?i)\bpython(?: version)?\W{0,20}(3\.\d+)", text)
    return found[1] if found and found[1] in released() else None


def _is_of_the_subject(before: str, names: Collection[str]) -> bool:
    """Say whether a version is the subject's, by the last word before a version that is no filler."""
    words = [word.strip("-") for word in re.findall(r"[\w-]+(?:\(s\))?", before)]
    telling = [word for word in words if word and not _FILLER.fullmatch(word)]
    if telling and canonicalize_name(telling[-1]) in names:
        return True
    is_in_prose = not re.search(r"[=(\[{*/+<>,-]\s*$", before)
    follows_no_name = not telling or bool(_JOINING.fullmatch(telling[-1]))
    is_pythons = "python" in [word.lower() for word in telling[-2:]]
    return is_in_prose and not is_pythons and (follows_no_name or bool(re.search(r"(?im)^\W*versions?\W*\Z", before)))


def _is_called_good(before: str, after: str) -> bool:
    """Say whether a report calls a version good. In "upgraded from 1.0 to 2.0", only the first is."""
    start, end = _CLAUSE_END.split(before)[-1], _CLAUSE_END.split(after)[0]
    if re.search(r"(?i)\bfrom (\S+ )?\W?$", start) and re.match(r"\W* to\b", end):
        return not re.search(r"(?i)downgrad|revert|back", start) and not re.search(
            r"(?i)\b(same|still|hop\w+)\b", after
        )
    # Between two versions, a comma or an "and" parts what is said of each.
    clause = re.sub(r".*\d\.\d(?:.*(?:,| and ))?", "", start) + " " + re.sub(r"(?:(?:,| and ).*?)?\d\.\d.*", "", end)
    return bool(_GOOD.search(clause)) and not _BAD.search(clause)


def mentions(text: str, names: Collection[str], releases: Collection[Version]) -> VersionMentions:
    """Find the releases that a text names. `names` are those of the package and its modules, in canonical form."""
    good, named, finals = dict[Version, None](), dict[Version, None](), set[Version]()
    text = re.sub(r"(?m)^Name: (\S+)\nVersion: ", r"\1==", text)
    unreleased = bool(re.search(r"(?i)\b(on|with|current|latest) `?(main|master)\b", text))
    for found in re.finditer(_VERSION, text):
        before, after = text[max(0, found.start() - 120) : found.start()], text[found.end() : found.end() + 120]
        if not _is_of_the_subject(before, names):
            continue
        with suppress(InvalidVersion):
            exact = Version(found[1] + found[2])
            version = exact if exact in releases else Version(found[1])
            unreleased = unreleased or exact.is_devrelease
            if version in releases:
                (good if _is_called_good(before, after) else named)[version] = None
            clause = _CLAUSE_END.split(before)[-1] + _CLAUSE_END.split(after)[0]
            if version == exact and not (_BRANCH.search(clause) and not _AS_WELL.search(clause)):
                finals.add(version)
    newest_first, others = tuple(sorted(named, reverse=True)), tuple(one for one in good if one not in named)
    in_development = tuple(one for one in named if one not in finals)
    return VersionMentions(newest_first, others, in_development, unreleased, bool(_REGRESSION.search(text)))


def _still_seen(post: Post, names: Collection[str], releases: ReleaseMap) -> list[Version]:
    """Return the releases on which a comment says that the bug is still there."""
    sentences = (_AFTERTHOUGHT.split(sentence[:500])[0] for sentence in re.split(r"(?<=[.!?])\s|\n", post.text))
    objections = "\n".join(
        sentence
        for sentence in sentences
        if (_STILL.search(sentence) or _BAD.search(sentence)) and not _CURED.search(sentence)
    )
    if not re.search(_VERSION, objections) and re.search(r"(?i)\bstill\b", objections):
        if _THE_LATEST.search(objections) and post.day:
            out = [one for one in releases if (releases[one].published or post.day) < post.day]
            return sorted(release for release in out if not release.is_prerelease)[-1:]
        listed = listed_versions(post.text)
        objections += "".join(f"\n{name} {listed[name]}" for name in names if name in listed)
    said = mentions(re.sub(r"[()]", "", _THE_LATEST.sub("version", objections)), names, releases)
    return [release for release in said.named if release not in said.in_development]


def last_seen(
    parsed: ParsedReport, own: VersionMentions, names: Collection[str], releases: ReleaseMap
) -> Version | None:
    """Return the newest release on which the reporter saw the bug, or a comment says that it is still there."""
    seen = [(release, parsed.report.day) for release in own.named if release not in own.in_development]
    for post in parsed.report.posts[1:]:
        seen += [(release, post.day) for release in _still_seen(post, names, releases)]
    return max(
        (one for one, day in seen if one in releases and not (day and (releases[one].published or day) > day)),
        default=None,
    )

"""Find the versions that a report names, and which of them it calls good."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.base.model.python import released_pythons
from harness.base.model.release import Release, ReleaseMap
from harness.base.model.report import Post

from .parsed import ParsedReport

# "v1.2.0rc1" gives "1.2.0" and "rc1".
_VERSION = (
    r"(?<![\w.])(?:v\.?)?(?P<numbers>\d{1,4}(?:\.\d{1,4}){1,3})(?P<suffix>(?:\.?(?:a|b|rc|dev|post)\d*)*)(?!\.?\d)"
)
# A line such as "numpy==1.2", "| numpy | 1.2 |", "- `numpy` version: 1.2" or "- PyTorch version (GPU?): 2.7"
_LISTED_VERSION = re.compile(
    r"(?m)^[-*|` \t]{0,12}(?P<name>[A-Za-z][\w.-]{0,60}?)(?:\.__version__|`?[ _][Vv]ersion(?: \(\w+\?\))?)?"
    r"[`*'\" \t|=:,]{1,40}" + _VERSION
)
_PIP_SHOW_OUTPUT = re.compile(r"(?m)^Name: (\S+)\nVersion: ")

# Words that may stand before a version, and are not a package.
_FILLER_WORD = re.compile(r"(?i)version(?:s|\(s\))?|__version__|release|out|print|is|was|the|a|main|master|v|\d+|x")
_JOINING_WORD = re.compile(r"(?i)with|in|on|since|to|from|until|of|and|or|using|under|as|than|for|like|between|at")
_SYSTEM_NAMES = ("python", "os", "linux", "ubuntu", "debian", "macos", "windows", "cuda", "gcc", "pip", "conda")

# What a report says about a version.
_CLAUSE_END = re.compile(r"(?i)[.!?;]\s|\n|\b(?:but|whereas|while|however)\b|, (?:and|now)\b")
_SAYS_GOOD = re.compile(
    r"(?i)\b(?:work(?:s|ed)?|was working|fine|ok|okay|passe[sd]|green|good|no (?:problem|error|issue)s?"
    r"|as (?:it should|expected)|pinning|downgrad\w+ to|back to|not (?:occur|happen)|(?:upgrad|updat|migrat)\w+ from)\b"
)
_SAYS_BAD = re.compile(
    r"(?i)(?:not|n't|longer|never|stopped) (?:\w+ )?work"
    r"|\b(?:fail\w*|br[eo]a?k\w*|crash\w*|bug|wrong|raises|incorrect\w*)\b"
)
_SAYS_REGRESSION = re.compile(
    r"(?i)\b(regression\b|upgrad(ed|ing)|no longer|used to work)|\b(since|after|broke|broken)\b.{0,40}\d\.\d"
)
_SAYS_ON_MAIN = re.compile(r"(?i)\b(on|with|current|latest) `?(main|master)\b")
_NAMES_A_BRANCH = re.compile(r"(?i)\b(main|master|trunk|git|dev|development|nightly)\b")
# "1.2 and main" names two things, but "main, which calls itself 1.2" names one.
_NAMES_SEVERAL = re.compile(r"(?i)\b(and|or|also|too|both|well)\b|\d\.\d|, *(the |current |latest )*(main|master)\b")

# What a comment says about the bug.
_SAYS_STILL_THERE = re.compile(
    r"(?i)\b(still|same|also|too|as well|persists?|reproduc\w+|confirm\w*|happens?|seeing|not fixed|no luck)\b"
    r"|n[o']t (help|fix|solve)"
)
_SAYS_FIXED_OR_ASKS = re.compile(
    r"(?i)(?<!not )(?<!n't )\b(fixed|resolved|solved|gone)\b"
    r"|(n[o']t|unable to|no longer) (\w+ )?(reproduc|see|happen|occur)"
    r"|\bwill\b|^\W*(is|are|does|do|can|could|has|have)\b.*\?"
)
# An afterthought takes nothing back: "Still broken in 1.1, although the changelog calls it fixed."
_AFTERTHOUGHT = re.compile(r"(?i),? (?:although|though|even though|despite)\b|, (?=will|can|could|please)")
_THE_LATEST = re.compile(r"(?i)\b(?:the )?(?:latest|newest|most recent|current) (?:release|version)\b")

# This many characters on each side of a version are read.
_CONTEXT_LENGTH = 120
_MAX_LINE_LENGTH = 300
_MAX_SENTENCE_LENGTH = 500


@dataclass(frozen=True)
class VersionMentions:
    """What a report says about the subject's releases.

    "It works on 1.0 and fails on 1.1" gives `named=(1.1,)` and `good=(1.0,)`.
    """

    named: tuple[Version, ...] = ()
    """The releases that the report names and does not call good, the newest first."""
    good: tuple[Version, ...] = ()
    in_development: tuple[Version, ...] = ()
    """Those of `named` of which the reporter ran only a development version."""
    unreleased: bool = False
    """Whether the report was filed against a development version."""
    is_regression: bool = False
    """Whether the report says that an earlier release did better."""

    @property
    def seen_on(self) -> list[Version]:
        """The named releases that the reporter really ran."""
        return [version for version in self.named if version not in self.in_development]


@dataclass(frozen=True)
class ComparedPins:
    """Two lists of pins that differ in one package: one with which the code works, and one with which it fails."""

    package: str
    good: str
    bad: str
    others: dict[str, str]
    """The pins that both lists have."""


def may_be_a_package(word: str) -> bool:
    """Say whether a word that stands before a version could be the name of a package."""
    return not (_FILLER_WORD.fullmatch(word) or _JOINING_WORD.fullmatch(word) or word in _SYSTEM_NAMES)


def python_of(text: str) -> str | None:
    """Return the first minor version of Python that a text names, such as "3.12", if it has been released."""
    match = re.search(r"(?i)\bpython(?: version)?\W{0,20}(3\.\d+)", text)
    if match and match[1] in released_pythons():
        return match[1]
    return None


def _pip_show_as_pins(text: str) -> str:
    return _PIP_SHOW_OUTPUT.sub(r"\1==", text)


def listed_versions(text: str) -> dict[str, str]:
    """Return the versions that a text lists line by line, as `pip freeze` and issue forms do, by package."""
    versions: dict[str, str] = {}
    for line in _LISTED_VERSION.finditer(_pip_show_as_pins(text)):
        versions.setdefault(canonicalize_name(line["name"]), line["numbers"])
    return versions


@dataclass
class _PinList:
    lead: str
    """The line before the list, such as "This works:"."""
    pins: dict[str, str] = field(default_factory=dict)


def _pin_lists(text: str) -> list[_PinList]:
    """Return the lists of pins in a text. A new one begins after a line of other text, or when a name comes again."""
    pin_lists: list[_PinList] = []
    lead = ""
    for whole_line in text.split("\n"):
        if not whole_line.strip():
            continue
        line = whole_line[:_MAX_LINE_LENGTH]
        pins = {name: pin for name, pin in listed_versions(line).items() if may_be_a_package(name)}
        if pins:
            if lead or not pin_lists or pins.keys() & pin_lists[-1].pins.keys():
                pin_lists.append(_PinList(lead))
            pin_lists[-1].pins.update(pins)
            lead = ""
        elif not _LISTED_VERSION.match(line):
            # A line such as "python 3.12" neither adds to a list nor ends it.
            lead = line
    return pin_lists


def _good_then_bad(first: _PinList, second: _PinList, package: str) -> list[_PinList]:
    """Order two lists by what their leads say. If those say nothing, the older version is the good one."""

    def badness(pin_list: _PinList) -> tuple[bool, bool, Version]:
        is_called_bad = bool(_SAYS_BAD.search(pin_list.lead))
        is_called_good = bool(_SAYS_GOOD.search(pin_list.lead))
        return is_called_bad, not is_called_good, Version(pin_list.pins[package])

    return sorted([first, second], key=badness)


def compared_pins(text: str) -> ComparedPins | None:
    """Find two consecutive lists of pins that differ in exactly one package."""
    for first, second in pairwise(_pin_lists(text)):
        common = first.pins.keys() & second.pins.keys()
        changed = [name for name in common if first.pins[name] != second.pins[name]]
        if len(common) > 1 and len(changed) == 1:
            package = changed[0]
            good, bad = _good_then_bad(first, second, package)
            others = {name: first.pins[name] for name in common - {package}}
            return ComparedPins(package, good=good.pins[package], bad=bad.pins[package], others=others)
    return None


def _belongs_to_subject(before: str, names: Collection[str]) -> bool:
    """Say whether a version is the subject's, from the text before it."""
    all_words = [word.strip("-") for word in re.findall(r"[\w-]+(?:\(s\))?", before)]
    words = [word for word in all_words if word and not _FILLER_WORD.fullmatch(word)]
    if words and canonicalize_name(words[-1]) in names:
        return True
    is_number_in_code = re.search(r"[=(\[{*/+<>,-]\s*$", before)
    is_python_version = "python" in [word.lower() for word in words[-2:]]
    if is_number_in_code or is_python_version:
        return False
    # A version without any name is the subject's: "since 1.2", or "1.2" below the heading "Version".
    if not words or _JOINING_WORD.fullmatch(words[-1]):
        return True
    return bool(re.search(r"(?im)^\W*versions?\W*\Z", before))


@dataclass(frozen=True)
class _Mention:
    """One place where a text gives a version of the subject."""

    version: Version
    """As it is written, such as 1.2.dev0."""
    final: Version
    """The same without a suffix, such as 1.2."""
    clause_before: str
    clause_after: str
    text_after: str

    @property
    def is_called_good(self) -> bool:
        # In "upgraded from 1.0 to 2.0", the first is the good one.
        follows_from = re.search(r"(?i)\bfrom (\S+ )?\W?$", self.clause_before)
        if follows_from and re.match(r"\W* to\b", self.clause_after):
            is_downgrade = re.search(r"(?i)downgrad|revert|back", self.clause_before)
            # As in "hoping for a fix" and "it still fails".
            had_the_bug_already = re.search(r"(?i)\b(same|still|hop\w+)\b", self.text_after)
            return not is_downgrade and not had_the_bug_already
        # Drop what is said about another version in the same clause. A comma or an "and" separates the two.
        before = re.sub(r".*\d\.\d(?:.*(?:,| and ))?", "", self.clause_before)
        after = re.sub(r"(?:(?:,| and ).*?)?\d\.\d.*", "", self.clause_after)
        words = f"{before} {after}"
        return bool(_SAYS_GOOD.search(words)) and not _SAYS_BAD.search(words)

    @property
    def is_of_a_branch(self) -> bool:
        """Whether it is the version that a branch reports, as in "on main (1.2)"."""
        clause = self.clause_before + self.clause_after
        return bool(_NAMES_A_BRANCH.search(clause)) and not _NAMES_SEVERAL.search(clause)


def _mentions_of_subject(text: str, names: Collection[str]) -> Iterator[_Mention]:
    for match in re.finditer(_VERSION, text):
        before = text[max(0, match.start() - _CONTEXT_LENGTH) : match.start()]
        after = text[match.end() : match.end() + _CONTEXT_LENGTH]
        if not _belongs_to_subject(before, names):
            continue
        try:
            version = Version(match["numbers"] + match["suffix"])
        except InvalidVersion:
            continue
        yield _Mention(
            version=version,
            final=Version(match["numbers"]),
            clause_before=_CLAUSE_END.split(before)[-1],
            clause_after=_CLAUSE_END.split(after)[0],
            text_after=after,
        )


def find_version_mentions(text: str, names: Collection[str], releases: Collection[Version]) -> VersionMentions:
    """Find the subject's releases that a text names. `names` are those of the package and its modules, normalised."""
    text = _pip_show_as_pins(text)
    good: list[Version] = []
    named: list[Version] = []
    really_run: set[Version] = set()
    unreleased = bool(_SAYS_ON_MAIN.search(text))
    for mention in _mentions_of_subject(text, names):
        if mention.version.is_devrelease:
            unreleased = True
        # A version that was never released, such as 1.2.dev0, stands for its final release.
        release = mention.version if mention.version in releases else mention.final
        if release not in releases:
            continue
        if mention.is_called_good:
            good.append(release)
        else:
            named.append(release)
        if release == mention.version and not mention.is_of_a_branch:
            really_run.add(release)
    distinct_named = dict.fromkeys(named)
    return VersionMentions(
        named=tuple(sorted(distinct_named, reverse=True)),
        good=tuple(release for release in dict.fromkeys(good) if release not in distinct_named),
        in_development=tuple(release for release in distinct_named if release not in really_run),
        unreleased=unreleased,
        is_regression=bool(_SAYS_REGRESSION.search(text)),
    )


def _sentences_confirming_bug(text: str) -> Iterator[str]:
    for whole_sentence in re.split(r"(?<=[.!?])\s|\n", text):
        sentence = _AFTERTHOUGHT.split(whole_sentence[:_MAX_SENTENCE_LENGTH])[0]
        confirms = _SAYS_STILL_THERE.search(sentence) or _SAYS_BAD.search(sentence)
        if confirms and not _SAYS_FIXED_OR_ASKS.search(sentence):
            yield sentence


def _latest_before(day: datetime, releases: ReleaseMap) -> list[Version]:
    """Return the newest final release from before that day, or nothing."""
    earlier = [version for version, release in releases.items() if release.published and release.published < day]
    return sorted(version for version in earlier if not version.is_prerelease)[-1:]


def _confirmed_in_comment(comment: Post, names: Collection[str], releases: ReleaseMap) -> list[Version]:
    """Return the releases on which a comment says that the bug is still there."""
    text = "\n".join(_sentences_confirming_bug(comment.text))
    if re.search(r"(?i)\bstill\b", text) and not re.search(_VERSION, text):
        if _THE_LATEST.search(text) and comment.day:
            return _latest_before(comment.day, releases)
        # The version may be in a list further down.
        listed = listed_versions(comment.text)
        text += "".join(f"\n{name} {listed[name]}" for name in names if name in listed)
    # "with the latest release (1.2)" becomes "with version 1.2".
    text = re.sub(r"[()]", "", _THE_LATEST.sub("version", text))
    return find_version_mentions(text, names, releases).seen_on


def existed_on(day: datetime | None, release: Release) -> bool:
    """Say whether a release had come out by that day. If either date is not known, assume that it had."""
    return not day or not release.published or release.published <= day


def last_seen(
    parsed: ParsedReport, report_mentions: VersionMentions, names: Collection[str], releases: ReleaseMap
) -> Version | None:
    """Return the newest release on which the reporter saw the bug, or a comment says that it is still there.

    A release that came out after the post was written does not count.
    """
    dated = [(version, parsed.report.day) for version in report_mentions.seen_on]
    for comment in parsed.report.posts[1:]:
        dated += [(version, comment.day) for version in _confirmed_in_comment(comment, names, releases)]
    possible = [version for version, day in dated if version in releases and existed_on(day, releases[version])]
    return max(possible, default=None)

"""Which upgrade broke the tests, in words: the answer, and the issue that is drafted for a package's maintainers."""

from collections.abc import Iterator, Sequence

from harness.base.model.upgrade import Blamed, Cause, Upgrade
from harness.base.text import count, listed, one_line, plain

from . import markdown as md
from .blames import changes_in_words

_LABEL = 11
Facts = Iterator[tuple[str, str]]


def _some(tests: Sequence[str]) -> str:
    return listed([*tests[:3], *([f"{len(tests) - 3} more"] if tests[3:] else [])])


def _name(one: Blamed) -> str:
    if not one.bad:
        return f"the removal of {one.package}"
    if one.undecided:
        return f"{one.package} after {one.last_good}, by {one.first_bad},"
    return f"{one.package} {one.first_bad}" + ("" if one.good else ", which is new,")


def _headline(cause: Cause) -> str:
    names, what = " together with ".join(map(_name, cause.packages)), count(len(cause.tests), "test")
    broke = f"{names} broke {'the command' if cause.tests == ('the command',) else what}."
    if cures := [f"{one.package} {one.fixed_in}" for one in cause.packages if one.fixed_in and one.requirement]:
        return f"{broke} It is cured in {listed(cures, 'or')}."
    newest = [f"{one.package} {one.newest_bad}" for one in cause.packages if one.newest_bad]
    return broke + (f" No later release was seen to cure it, up to {listed(newest)}." if newest else "")


def _facts(cause: Cause) -> Facts:
    for one in cause.packages:
        last = f"; the last good release is {one.last_good}" if one.good and one.bad else ""
        yield "Moved", changes_in_words({one.package: (one.good, one.bad)}) + last
        yield "The cure", changes_in_words(one.cure_moves) and f"also moves {changes_in_words(one.cure_moves)}"
        if one.commit:
            yield "Commit", f"{one.commit.hash[:12]} {one.commit.title} {one.commit.link or ''}"
    yield "Requires", changes_in_words(cause.along) and changes_in_words(cause.along) + ", harmless without it"
    yield "Tests", "" if cause.tests == ("the command",) else _some(cause.tests)
    yield "Error", cause.error.partition("\n")[0]
    yield "Report", cause.report or ""


def _asides(upgrade: Upgrade) -> Facts:
    if upgrade.failing_on_both:
        yield "Both sides", f"fail {_some(upgrade.failing_on_both)}, which blames nobody"
    if upgrade.by_chance:
        yield "By chance", f"{_some(upgrade.by_chance)} passed and failed on the same packages, which blames nobody"
    if upgrade.unexplained:
        yield "No cause", f"could be confirmed for {_some(upgrade.unexplained)}"
    yield from (("Note", note) for note in upgrade.notes)
    if upgrade.moved:
        searched = f"; {upgrade.mixes} {'mix was' if upgrade.mixes == 1 else 'mixes were'} run" if upgrade.mixes else ""
        moved = f"{count(len(upgrade.moved), 'package')} moved from {upgrade.good} to {upgrade.bad}"
        yield "Upgrade", f"{moved}, on Python {upgrade.python}{searched}"


def _without_cause(upgrade: Upgrade) -> str:
    if upgrade.unexplained:
        return "The upgrade breaks tests, but no cause could be confirmed."
    return f"No package is to blame: {upgrade.stopped or 'the tests that differ fail by chance'}."


def _advice(upgrade: Upgrade) -> list[str]:
    """List a line for each cause. Of packages that break it only together, one is enough, and a cure is preferred."""
    offers = ([one for one in cause.packages if one.requirement] for cause in upgrade.causes)
    return [str(max(some, key=lambda one: bool(one.fixed_in)).requirement) for some in offers if some]


def in_lines(upgrade: Upgrade) -> Iterator[str]:
    def drawn(facts: Facts) -> Iterator[str]:
        return (name.ljust(_LABEL) + one_line(said, 600) for name, said in facts if said)

    if not upgrade.causes:
        yield from (
            *(f"| {line}" for line in plain(upgrade.output).splitlines()),
            one_line(_without_cause(upgrade), 900),
            "",
        )
    for cause in upgrade.causes:
        yield from (one_line(_headline(cause), 600), *drawn(_facts(cause)), "")
    yield from drawn(_asides(upgrade))
    if lines := _advice(upgrade):
        yield from ("", "Add to your requirements:", *(f"  {line}" for line in lines))


def in_markdown(upgrade: Upgrade) -> str:
    def drawn(facts: Facts) -> str:
        return md.bullets(f"**{name}:** {md.text(said, 600)}" for name, said in facts if said)

    causes = (part for one in upgrade.causes for part in (f"**{md.text(_headline(one))}**", drawn(_facts(one))))
    lines = _advice(upgrade)
    return md.document(
        "## Which upgrade broke the tests?",
        *(causes if upgrade.causes else [f"**{md.text(_without_cause(upgrade))}**"]),
        md.block(upgrade.output) if upgrade.output else None,
        *(["Add to your requirements:", md.block("\n".join(lines))] if lines else []),
        drawn(_asides(upgrade)),
    )


def issue_draft(blamed: Blamed, script: str, old: str, new: str, python: str) -> str:
    name = md.text(blamed.package)
    cure = f" It no longer does in {blamed.fixed_in}." if blamed.fixed_in else ""
    cure = cure or (f" It still does in {blamed.newest_bad}." if blamed.newest_bad != blamed.first_bad else "")
    return md.document(
        f"# {name} {blamed.first_bad} behaves differently from {blamed.last_good}",
        f"Upgrading {name} breaks our tests.{cure} This script shows the difference by itself:",
        md.block(script, "python"),
        f"With {name} {blamed.last_good}:",
        md.block(old or "(no output, and no error)"),
        f"With {name} {blamed.first_bad}:",
        md.block(new or "(no output, and no error)"),
        f"It was run on Linux, with Python {python}."
        + (f" The change came with commit {blamed.commit.hash}." if blamed.commit else ""),
        "The script is made of the calls that our tests lead to, so its values came from our tests.",
    )

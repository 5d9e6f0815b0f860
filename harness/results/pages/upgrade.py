"""The answer of `culprit`, which says which upgrade broke the tests: for a terminal, and as Markdown for CI."""

from collections.abc import Iterable, Iterator, Sequence

from harness.base.model.upgrade import COMMAND, Blamed, Cause, Fix, Upgrade
from harness.base.text import count, escape_controls, listed, one_line, sentence

from . import markdown as md
from .blame import describe_version_changes

# A label and its text.
Fact = tuple[str, str]

_LABEL_WIDTH = 11
_MAX_LISTED_TESTS = 3
_MAX_ERROR_LINES = 40
_MAX_FACT_LENGTH = 600
# The facts that keep their line breaks.
_ERROR_LABELS = ("Error", "At first")


def terminal_lines(upgrade: Upgrade) -> Iterator[str]:
    """Yield the lines of the answer for a terminal."""
    if not upgrade.causes:
        for line in escape_controls(upgrade.output).splitlines():
            yield f"| {line}"
        yield one_line(_headline_without_cause(upgrade), 900)
        yield ""
    for cause in upgrade.causes:
        yield one_line(_headline(cause), 600)
        yield from _facts_as_lines(_cause_facts(cause))
        yield ""
    yield from _facts_as_lines(_general_facts(upgrade))
    advice = _advice(upgrade)
    if advice:
        yield ""
        yield one_line(advice, 1500)
        for step in escape_controls(_steps(upgrade)).splitlines():
            yield f"  {step}"


def as_markdown(upgrade: Upgrade) -> str:
    """Return the answer as Markdown, for the summary of a CI job."""
    paragraphs = ["## Which upgrade broke the tests?"]
    for cause in upgrade.causes:
        paragraphs.append(f"**{md.text(_headline(cause))}**")
        paragraphs += _facts_as_markdown(_cause_facts(cause))
    if not upgrade.causes:
        paragraphs.append(f"**{md.text(_headline_without_cause(upgrade))}**")
        if upgrade.output:
            paragraphs.append(md.block(upgrade.output))
    paragraphs.append(md.text(_advice(upgrade)))
    steps = _steps(upgrade)
    if steps:
        paragraphs.append(md.block(steps))
    paragraphs += _facts_as_markdown(_general_facts(upgrade))
    return md.document(*paragraphs)


def _list_tests(tests: Sequence[str]) -> str:
    if len(tests) <= _MAX_LISTED_TESTS:
        return listed(tests)
    return listed([*tests[:_MAX_LISTED_TESTS], f"{len(tests) - _MAX_LISTED_TESTS} more"])


def _name_package(blamed: Blamed) -> str:
    """Name the change of one package, as the subject of a sentence that goes on with "broke"."""
    if not blamed.bad:
        return f"Removing {blamed.package}"
    if not blamed.first_bad:
        return f"{blamed.package} {blamed.bad}"
    if blamed.undecided:
        return f"{blamed.package} after {blamed.last_good} and no later than {blamed.first_bad}"
    if not blamed.good and not blamed.last_good:
        return f"{blamed.package} {blamed.first_bad}, which is new,"
    return f"{blamed.package} {blamed.first_bad}"


def _name_cause(cause: Cause) -> str:
    return " together with ".join(_name_package(blamed) for blamed in cause.packages)


def _headline(cause: Cause) -> str:
    if cause.first_tests:
        broken = f"{count(len(cause.first_tests), 'test')}, and {cause.packages[0].bad} breaks {len(cause.tests)}"
    elif cause.tests == (COMMAND,):
        broken = "the command"
    else:
        broken = count(len(cause.tests), "test")
    return f"{_name_cause(cause)} broke {broken}. {_describe_later_releases(cause)}".rstrip()


def _describe_later_releases(cause: Cause) -> str:
    """Say whether a later release fixes it. Empty if none was tried."""
    still_bad = []
    for blamed in cause.packages:
        if blamed.fixed_in and blamed.broken_again_in:
            return f"It is fixed in {blamed.package} {blamed.fixed_in}, and broken again in {blamed.broken_again_in}."
        if blamed.fixed_in:
            return f"It is fixed in {blamed.package} {blamed.fixed_in}."
        if blamed.newest_bad not in (None, blamed.first_bad):
            still_bad.append(f"{blamed.package} {blamed.newest_bad}")
    if still_bad:
        return f"No release up to {listed(still_bad)} fixes it."
    return ""


def _headline_without_cause(upgrade: Upgrade) -> str:
    reason = str(upgrade.stopped).rstrip(".?")
    if upgrade.nothing_broke:
        return sentence(f"nothing broke: {reason}")
    return sentence(f"could not tell: {reason}")


def _package_facts(blamed: Blamed) -> Iterator[Fact]:
    change = describe_version_changes({blamed.package: (blamed.good, blamed.bad)})
    if blamed.last_good and blamed.bad:
        change += f"; the last good release is {blamed.last_good}"
    yield "Changed", change
    if blamed.commit:
        yield "Commit", f"{blamed.commit.hash[:12]} {blamed.commit.title} {blamed.commit.link or ''}"


def _cause_facts(cause: Cause) -> Iterator[Fact]:
    for blamed in cause.packages:
        yield from _package_facts(blamed)
    if cause.along:
        yield "Also", f"these had to change with it: {describe_version_changes(cause.along)}"
    if cause.tests and cause.tests != (COMMAND,):
        yield "Tests", _list_tests(cause.tests)
    if cause.place:
        yield "Your code", f"{cause.place}: {cause.code}"
    if cause.error:
        yield "Error", cause.error
    first_package = cause.packages[0]
    if cause.first_error:
        yield "At first", f"{first_package.first_bad} gave {cause.first_error}"
    if cause.warning:
        yield "Warning", f'{first_package.package} {first_package.last_good} warned about it: "{cause.warning}"'
    for blamed in cause.packages:
        if blamed.changelog:
            yield "Changelog", blamed.changelog
    if cause.report:
        yield "Report", cause.report


def _general_facts(upgrade: Upgrade) -> Iterator[Fact]:
    """Yield the facts that belong to no single cause."""
    if upgrade.fix:
        for cause in upgrade.fix.avoids:
            yield "Avoided", f"{_name_cause(cause)} would break {_list_tests(cause.tests)}"
    if upgrade.failing_on_both:
        yield "Ignored", f"failing before and after the upgrade: {_list_tests(upgrade.failing_on_both)}"
    if upgrade.by_chance:
        yield "Flaky", f"passed and failed on the same packages: {_list_tests(upgrade.by_chance)}"
    if upgrade.unexplained:
        yield "No cause", f"was confirmed for {_list_tests(upgrade.unexplained)}"
    # Without a cause, the headline says why the search stopped.
    if upgrade.causes and upgrade.stopped:
        yield "Stopped", upgrade.stopped
    for note in filter(None, upgrade.notes):
        yield "Note", note
    if upgrade.moved:
        changed = f"{count(len(upgrade.moved), 'package')} changed from {upgrade.good} to {upgrade.bad}"
        yield "Upgrade", f"{changed}, on Python {upgrade.python}"


def _advice(upgrade: Upgrade) -> str:
    """Say which requirements to use, and how the tests went with them."""
    if upgrade.fix and upgrade.fix.passed:
        return f"{_describe_fix(upgrade.fix)} To apply it:"
    if upgrade.fix:
        return _describe_fix(upgrade.fix)
    if upgrade.causes and not upgrade.stopped:
        return "No requirement was found that avoids it."
    return ""


def _steps(upgrade: Upgrade) -> str:
    """Return the steps that apply the advice. They are shown only if the tests have passed with it."""
    if upgrade.fix and upgrade.fix.passed:
        return upgrade.fix.command
    return ""


def _describe_fix(fix: Fix) -> str:
    restored = [f"{name} as before the upgrade" for name in fix.restored]
    requirements = listed([*fix.requirements, *restored])
    if fix.failing:
        return (
            f"No passing set of packages was found. With {requirements}, these still fail: {_list_tests(fix.failing)}."
        )
    if not fix.passed:
        return f"The search ended before {requirements} had been checked."
    result = "no test is broken any more"
    if fix.passed > 1:
        result += f", and {fix.passed} pass"
    return f"With {requirements}, {result}. That changes {describe_version_changes(fix.changes)}, and nothing else."


def _error_lines(error: str) -> list[str]:
    lines = escape_controls(error).splitlines()
    omitted = len(lines) - _MAX_ERROR_LINES
    if omitted <= 0:
        return lines
    return [*lines[:_MAX_ERROR_LINES], f"({count(omitted, 'more line')} in --format json)"]


def _facts_as_lines(facts: Iterable[Fact]) -> Iterator[str]:
    for label, text in facts:
        lines = _error_lines(text) if label in _ERROR_LABELS else [one_line(text, _MAX_FACT_LENGTH)]
        yield label.ljust(_LABEL_WIDTH) + lines[0]
        for line in lines[1:]:
            yield " " * _LABEL_WIDTH + line


def _facts_as_markdown(facts: Iterable[Fact]) -> list[str]:
    """Return a list of the facts, and then a code block for each error."""
    bullets = []
    error_blocks = []
    for label, text in facts:
        if label in _ERROR_LABELS:
            error_blocks.append(md.block("\n".join(_error_lines(text))))
        elif label == "Changelog":
            bullets.append(f"**{label}:** {md.link(text)}")
        else:
            bullets.append(f"**{label}:** {md.text(text, _MAX_FACT_LENGTH)}")
    return [md.bullets(bullets), *error_blocks]

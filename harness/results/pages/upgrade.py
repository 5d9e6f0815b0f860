"""Which upgrade broke the tests, in words: for a terminal, and for a job's summary."""

from collections.abc import Iterator, Sequence

from harness.base.model.upgrade import Blamed, Cause, Fix, Upgrade
from harness.base.text import count, listed, one_line, plain, sentence

from . import markdown as md
from .blame import changes_in_words

_LABEL_WIDTH = 11
_MOST_ERROR_LINES = 40
_ERROR_LABELS = ("Error", "At first")
# Each fact has a label. One without a text is left out.
Facts = Iterator[tuple[str, str | None]]


def _some(tests: Sequence[str]) -> str:
    return listed([*tests[:3], *([f"{len(tests) - 3} more"] if tests[3:] else [])])


def _name(blamed: Blamed) -> str:
    if not blamed.bad:
        return f"Removing {blamed.package}"
    if not blamed.first_bad:
        return f"{blamed.package} {blamed.bad}"
    if blamed.undecided:
        return f"{blamed.package} after {blamed.last_good}, by {blamed.first_bad},"
    return f"{blamed.package} {blamed.first_bad}" + ("" if blamed.good or blamed.last_good else ", which is new,")


def _names(cause: Cause) -> str:
    return " together with ".join(map(_name, cause.packages))


def _headline(cause: Cause) -> str:
    what = "the command" if cause.tests == ("the command",) else count(len(cause.tests), "test")
    if cause.first_tests:
        what = f"{count(len(cause.first_tests), 'test')}, and {cause.packages[0].bad} breaks {len(cause.tests)}"
    broke = f"{_names(cause)} broke {what}."
    for blamed in cause.packages:
        if blamed.fixed_in:
            again = f", and broken again in {blamed.broken_again_in}" if blamed.broken_again_in else ""
            return f"{broke} It is fixed in {blamed.package} {blamed.fixed_in}{again}."
    newest = [
        f"{blamed.package} {blamed.newest_bad}"
        for blamed in cause.packages
        if blamed.newest_bad not in (None, blamed.first_bad)
    ]
    return broke + (f" No release up to {listed(newest)} fixes it." if newest else "")


def _facts(cause: Cause) -> Facts:
    lead = cause.packages[0]
    for blamed in cause.packages:
        last_good = f"; the last good release is {blamed.last_good}" if blamed.last_good and blamed.bad else ""
        yield "Changed", changes_in_words({blamed.package: (blamed.good, blamed.bad)}) + last_good
        if blamed.commit:
            yield "Commit", f"{blamed.commit.hash[:12]} {blamed.commit.title} {blamed.commit.link or ''}"
    if cause.along:
        yield "Along", f"these had to change with it: {changes_in_words(cause.along)}"
    yield "Tests", None if cause.tests == ("the command",) else _some(cause.tests)
    yield "Your code", cause.place and f"{cause.place}: {cause.code}"
    yield "Error", cause.error
    yield "At first", cause.first_error and f"{lead.first_bad} gave {cause.first_error}"
    yield "Warning", cause.warning and f'{lead.package} {lead.last_good} warned about it: "{cause.warning}"'
    for blamed in cause.packages:
        yield "Changelog", blamed.changelog
    yield "Report", cause.report


def _asides(upgrade: Upgrade) -> Facts:
    for cause in upgrade.fix.avoids if upgrade.fix else ():
        yield "Avoided", f"{_names(cause)} would break {_some(cause.tests)}"
    if upgrade.failing_on_both:
        yield "Ignored", f"failing before and after the upgrade: {_some(upgrade.failing_on_both)}"
    if upgrade.by_chance:
        yield "Flaky", f"passed and failed on the same packages: {_some(upgrade.by_chance)}"
    if upgrade.unexplained:
        yield "No cause", f"was confirmed for {_some(upgrade.unexplained)}"
    if upgrade.causes:
        yield "Stopped", upgrade.stopped
    yield from (("Note", note) for note in upgrade.notes)
    if upgrade.moved:
        changed = f"{count(len(upgrade.moved), 'package')} changed from {upgrade.good} to {upgrade.bad}"
        yield "Upgrade", f"{changed}, on Python {upgrade.python}"


def _without_cause(upgrade: Upgrade) -> str:
    why = str(upgrade.stopped).rstrip(".?")
    return sentence(f"{'nothing broke' if upgrade.nothing_broke else 'could not tell'}: {why}")


def _how_the_advice_went(fix: Fix) -> str:
    advice = listed([*fix.requirements, *(f"{name} as on the good side" for name in fix.restored)])
    if fix.failing:
        return f"No passing set of packages was found. With {advice}, these still fail: {_some(fix.failing)}."
    if not fix.passed:
        return f"The search ended before {advice} had been checked."
    tests = "no test is broken any more" + (f", and {fix.passed} pass" if fix.passed > 1 else "")
    changes = f"That changes {changes_in_words(fix.changes)}, and nothing else."
    return f"With {advice}, {tests}. {changes}"


def _advice(upgrade: Upgrade) -> tuple[str, str]:
    """Return what to say of the advice, and its steps. Only advice that has passed gets any."""
    fix = upgrade.fix
    if not fix:
        return "No requirement was found that avoids it." if upgrade.causes and not upgrade.stopped else "", ""
    if not fix.passed:
        return _how_the_advice_went(fix), ""
    return f"{_how_the_advice_went(fix)} To apply it:", fix.command


def _error_lines(error: str) -> list[str]:
    lines = plain(error).splitlines()
    left_out = len(lines) - _MOST_ERROR_LINES
    return lines[:_MOST_ERROR_LINES] + ([f"({count(left_out, 'more line')} in --format json)"] if left_out > 0 else [])


def _as_lines(facts: Facts) -> Iterator[str]:
    for label, text in facts:
        if text:
            first, *rest = _error_lines(text) if label in _ERROR_LABELS else [one_line(text, 600)]
            yield label.ljust(_LABEL_WIDTH) + first
            yield from (" " * _LABEL_WIDTH + line for line in rest)


def in_lines(upgrade: Upgrade) -> Iterator[str]:
    if not upgrade.causes:
        yield from (f"| {line}" for line in plain(upgrade.output).splitlines())
        yield from (one_line(_without_cause(upgrade), 900), "")
    for cause in upgrade.causes:
        yield from (one_line(_headline(cause), 600), *_as_lines(_facts(cause)), "")
    yield from _as_lines(_asides(upgrade))
    said, steps = _advice(upgrade)
    if said:
        yield from ("", one_line(said, 1500), *(f"  {step}" for step in plain(steps).splitlines()))


def _as_markdown(facts: Facts) -> Iterator[str]:
    errors = []
    bullets = []
    for label, text in facts:
        if text and label in _ERROR_LABELS:
            errors.append(md.block("\n".join(_error_lines(text))))
        elif text:
            bullets.append(f"**{label}:** {md.link(text) if label == 'Changelog' else md.text(text, 600)}")
    yield from (md.bullets(bullets), *errors)


def in_markdown(upgrade: Upgrade) -> str:
    parts = ["## Which upgrade broke the tests?"]
    for cause in upgrade.causes:
        parts += [f"**{md.text(_headline(cause))}**", *_as_markdown(_facts(cause))]
    if not upgrade.causes:
        parts += [f"**{md.text(_without_cause(upgrade))}**", upgrade.output and md.block(upgrade.output)]
    said, steps = _advice(upgrade)
    return md.document(*parts, md.text(said), steps and md.block(steps), *_as_markdown(_asides(upgrade)))

"""The comment on an issue. It is for the reporter: what was run, what was seen, and what to do now.

It uses none of our flags, keys or verdicts, and its script runs as it is.
"""

import ast
import shlex
import textwrap
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import groupby

from packaging.version import Version

from harness.base.model.record import Entry, Record
from harness.base.model.ruling import REPORTS_OWN
from harness.base.model.state import State
from harness.base.model.verdict import Verdict
from harness.base.text import listed, sentence
from harness.judge.claims import Claims, claims
from harness.recipes.launchers import rank_environment
from harness.results.storage.locks import LockFolder

from . import markdown as md
from .answer import exhibit
from .contrast import what_it_did
from .findings import relapse
from .main_branch import on_main
from .note import python_command, quoted_file, uv_command
from .runs import telling_run

WITHDRAWN = "An earlier answer stood here. It no longer holds, so it was withdrawn.\n"
_ROOM, _MOST_FILES, _MOST_ROWS = 6000, 6, 12


def asking(missing: str) -> str:
    """Write the comment for an issue in which nothing could be run."""
    return md.document(
        md.text(f"We tried to run this report, and could not: {missing}."),
        "Could you post one script that shows it from a fresh start, its whole output, and the output of `pip freeze`?",
    )


def _as_the_newest(record: Record, shown: Entry) -> str:
    later = (release for release in record.releases if Version(release) > shown.order)
    has_later = any(release not in record.yanked for release in later)
    return ", the newest release" + (" that we could install" if has_later else "")


def _verdict(record: Record, claimed: Claims, shown: Entry) -> Iterator[str]:
    subject = record.subject
    if claimed.state is State.FIXED and (cure := claimed.upgrade):
        yield f"**{'Fixed' if claimed.fixed_in else 'Gone'} in {md.text(subject)} {md.text(cure.version)}.**"
    elif shown.is_plain:
        newest = _as_the_newest(record, shown) if claimed.state is State.OPEN else ""
        yield f"**Reproduced on {md.text(subject)} {md.text(shown.version)}{newest}.**"
    else:
        yield f"**Reproduced on unreleased code of {md.text(subject)}.**"
    if claimed.on_main not in (None, "unknown", "outdated"):
        yield md.text(on_main(claimed))


def _advice(record: Record, claimed: Claims) -> str:
    if claimed.of_issue is State.FIXED and claimed.upgrade:
        upgrade = shlex.join(["pip", "install", "--upgrade", f"{record.subject}>={claimed.upgrade.version}"])
        return f"Please upgrade with {md.code(upgrade)}. If you still see it then, say so here, with your script."
    if claimed.of_issue is State.FIXED_ON_MAIN:
        return "The next release should have the fix. Until then, you can install from the repository."
    cures = dict.fromkeys(one.workaround for one in record.cells if one.workaround and one.effect == "works")
    meanwhile = f" This avoided it in our runs: {md.text(listed(cures, 'or'))}." if cures else ""
    history = next(filter(None, map(relapse, claimed.affected)), "we saw no release that cures it")
    return f"{md.text(sentence(history))} Nothing more is needed from you.{meanwhile}"


def _seen(entry: Entry) -> str:
    if entry.verdict == Verdict.NOT_REPRODUCED and not entry.outcome:
        return "it runs without that problem"
    share = f" (in {entry.reproduced} of {entry.total} runs)" if entry.verdict == Verdict.FLAKY else ""
    if entry.has_sighting or entry.outcome:
        return _in_a_cell(what_it_did(entry) or "no output") + share
    return f"it fails for another reason: {_in_a_cell(entry.detail or 'unknown')}"


def _in_a_cell(text: str) -> str:
    return md.code(text.replace("|", "\N{BROKEN BAR}"), 200)


def _table(record: Record, claimed: Claims, shown: Entry) -> str | None:
    finding = claimed.of(shown)
    ran = [entry for entry in finding.entries if entry.was_run] if finding else []
    rows = [[md.text(", ".join(one.version for one in some)), seen] for seen, some in groupby(ran, _seen)]
    return md.table([md.text(record.subject), "what we saw"], rows[-_MOST_ROWS:]) if rows else None


def _as_a_script(session: str, shown: Entry, judged: Collection[str]) -> str:
    """Make a script do what it does at a prompt: go on after the errors that it had, and show the values that count.

    `judged` are the first lines of the statements that count, beside the last.
    """
    run = telling_run(shown)
    ran = run.ranks[0].statements if run and run.ranks else ()
    failed = {statement.number for statement in ran[:-1] if statement.error}
    counting = {statement.number for statement in ran if statement.code in judged}
    lines = session.split("\n")
    statements = ast.parse(session).body
    for number, node in reversed(list(enumerate(statements))):
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
        code = ast.unparse(node) if number in failed else ast.get_source_segment(session, node) or ""
        is_shown = (number in counting or node is statements[-1]) and isinstance(node, ast.Expr)
        if is_shown and not code.startswith("print("):
            code = f"frame.show({code})" if "frame.set_up(" in session else f"print(repr({code}))"
        elif number not in failed:
            continue
        if number in failed:
            code = f"try:\n{textwrap.indent(code, '    ')}\nexcept Exception as error:\n    print(repr(error))"
        lines[first : node.end_lineno] = [code]
    return "\n".join(lines)


def _script(record: Record, shown: Entry, locks: LockFolder) -> Iterator[str]:
    if not shown.evidence:
        return
    trial, files = shown.evidence.trial, dict(record.about.files)
    probe, text = trial.probe, files.pop(trial.probe.file, None)
    if text and trial.session:
        # It may be for a Python that is newer than ours.
        with suppress(SyntaxError):
            text = _as_a_script(text, shown, record.about.statements)
    elif text and probe.kind == "function":
        text += f'\n\nif __name__ == "__main__":\n    {probe.name}()\n'
    yield quoted_file(probe.file, text, 3 * _ROOM)
    yield from (quoted_file(name, text, _ROOM) for name, text in list(files.items())[:_MOST_FILES])
    if locks.has(shown.evidence.lock) and shown.is_plain:
        tool = {"shell": ["bash", probe.file], "test": ["pytest", str(probe).removesuffix("::*")]}.get(probe.kind)
        env = {"PYTHONWARNINGS": "always" if record.about.warns else None, **rank_environment(trial, shown.variant)}
        pins, program = locks.read(shown.evidence.lock).versions, tool or python_command(trial, probe.file)
        yield f"To run it yourself on {md.text(shown.version)}, with uv:"
        yield md.block(uv_command(shown.python, pins, env, [*program, *trial.args])[:_ROOM], "sh")
    if record.about.recipe_text:
        yield "It also needs the servers, downloads or system libraries that it uses."


def _what_it_rests_on(record: Record) -> Iterator[str]:
    """Say where the answer rests on more than the reporter's own code, or on less."""
    if record.written_by:
        yield f"It was written by the model {md.text(record.written_by)}, and is not the code of your report."
    elif record.about.supplied:
        yield "It is a probe that a maintainer supplied, and not the code of your report."
        yield "Please check that it tests your problem."
    elif record.about.probe_digest not in (None, REPORTS_OWN):
        yield "A maintainer has supplied or adjusted this probe, so it may not be the code of your report."
    if record.ruling:
        yield f"A maintainer has confirmed that what {md.text(record.ruling.release or '')} does is right."
    elif record.about.unchecked:
        yield f"It does not check {md.text(listed(record.about.unchecked))}."


def comment(record: Record, locks: LockFolder) -> str:
    """Write the comment for an issue that a run has confirmed."""
    claimed, shown = claims(record), exhibit(record)
    assert shown
    setting = f"on Linux with Python {md.text(shown.python)}"
    return md.document(
        " ".join(_verdict(record, claimed, shown)),
        " ".join([f"We ran the script below, {setting}.", *_what_it_rests_on(record)]),
        _table(record, claimed, shown),
        _advice(record, claimed),
        md.details("The script", *_script(record, shown, locks)),
    )

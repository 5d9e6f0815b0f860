"""The comment on an issue. It is for the reporter: what was run, what was seen, and what to do now.

It uses none of our flags, keys or verdicts, and its script runs as it is.
"""

import ast
import shlex
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from harness.base.model.record import Entry, Record
from harness.base.model.verdict import Verdict
from harness.base.text import listed, sentence
from harness.judge.claims import Claims, claims
from harness.recipes.launchers import rank_environment
from harness.results.ledger.locks import LockFolder

from . import markdown as md
from .answer import exhibit
from .contrast import what_it_did
from .findings import relapse
from .heads import on_main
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


def _verdict(record: Record, claimed: Claims, shown: Entry) -> Iterator[str]:
    subject = record.subject
    if claimed.state == "fixed" and (cure := claimed.upgrade):
        yield f"**{'Fixed' if claimed.fixed_in else 'Gone'} in {md.text(subject)} {md.text(cure.version)}.**"
    elif shown.is_plain:
        newest = ", the newest release" if claimed.state == "open" else ""
        yield f"**Reproduced on {md.text(subject)} {md.text(shown.version)}{newest}.**"
    else:
        yield f"**Reproduced on unreleased code of {md.text(subject)}.**"
    if claimed.on_main not in (None, "unknown", "outdated"):
        yield md.text(on_main(claimed))


def _advice(record: Record, claimed: Claims) -> str:
    if claimed.of_issue == "fixed" and claimed.upgrade:
        upgrade = shlex.join(["pip", "install", "--upgrade", f"{record.subject}>={claimed.upgrade.version}"])
        return f"Please upgrade with {md.code(upgrade)}. If you still see it then, say so here, with your script."
    if claimed.of_issue == "fixed-on-main":
        return "The next release should have the fix. Until then, you can install from the repository."
    cures = dict.fromkeys(one.workaround for one in record.cells if one.workaround and one.effect == "works")
    meanwhile = f" This avoided it in our runs: {md.text(listed(cures, 'or'))}." if cures else ""
    history = next(filter(None, map(relapse, claimed.affected)), "we saw no release that cures it")
    return f"{md.text(sentence(history))} Nothing more is needed from you.{meanwhile}"


def _seen(entry: Entry) -> str:
    if entry.verdict == Verdict.NOT_REPRODUCED and not entry.outcome:
        return "it runs without that problem"
    share = f" (in {entry.reproduced} of {entry.total} runs)" if entry.verdict == Verdict.FLAKY else ""
    outcome = md.code(what_it_did(entry).replace("|", "\N{BROKEN BAR}") or "no output", 200)
    return outcome + share if entry.has_sighting or entry.outcome else "it fails for another reason"


def _table(record: Record, claimed: Claims, shown: Entry) -> str | None:
    finding = claimed.of(shown)
    ran = [entry for entry in finding.entries if entry.was_run] if finding else []
    rows = [[md.text(", ".join(one.version for one in some)), seen] for seen, some in groupby(ran, _seen)]
    return md.table([md.text(record.subject), "what we saw"], rows[-_MOST_ROWS:]) if rows else None


def _as_a_script(session: str, shown: Entry) -> str:
    """Make a script do what it does at a prompt: go on after the errors that it had, and show its last value."""
    run = telling_run(shown)
    failed = {one.number for one in run.ranks[0].statements[:-1] if one.error} if run and run.ranks else set()
    lines, statements = session.split("\n"), ast.parse(session).body
    for number, node in reversed(list(enumerate(statements))):
        first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ()))) - 1
        code = ast.get_source_segment(session, node) or ""
        if node is statements[-1] and isinstance(node, ast.Expr) and not code.startswith("print("):
            is_framed = "frame.set_up(" in session
            lines[first : node.end_lineno] = [f"frame.show({code})" if is_framed else f"print(repr({code}))"]
        elif number in failed:
            body = textwrap.indent(ast.unparse(node), "    ")
            lines[first : node.end_lineno] = [f"try:\n{body}\nexcept Exception as error:\n    print(repr(error))"]
    return "\n".join(lines)


def _script(record: Record, shown: Entry, locks: LockFolder) -> Iterator[str]:
    if not shown.evidence:
        return
    trial, files = shown.evidence.trial, dict(record.about.files)
    probe, text = trial.probe, files.pop(trial.probe.file, None)
    if text and trial.session:
        # It may be for a Python that is newer than ours.
        with suppress(SyntaxError):
            text = _as_a_script(text, shown)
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


def comment(record: Record, locks: LockFolder) -> str:
    """Write the comment for an issue that a run has confirmed."""
    claimed, shown = claims(record), exhibit(record)
    assert shown
    setting = f"on Linux with Python {md.text(shown.python)}"
    author = f" It was written by the model {md.text(record.written_by)}." if record.written_by else ""
    return md.document(
        " ".join(_verdict(record, claimed, shown)),
        f"We ran the script below, {setting}.{author}",
        _table(record, claimed, shown),
        _advice(record, claimed),
        md.details("The script", *_script(record, shown, locks)),
    )

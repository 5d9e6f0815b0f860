"""The comment on an issue. It is for the reporter: what was run, what was seen, and what to do now.

It uses none of our flags, keys or verdicts, and its script runs as it is.
"""

import shlex
from collections.abc import Iterator
from itertools import groupby

from packaging.version import Version

from harness.base.model.record import Entry, Record
from harness.base.model.ruling import PROBE_FROM_REPORT
from harness.base.model.state import State
from harness.base.model.verdict import Verdict
from harness.base.text import listed, sentence
from harness.judge.claims import Claims, claims
from harness.results.storage.locks import LockFolder

from . import markdown as md
from .answer import example_cell
from .contrast import probe_outcome
from .devices import describe_devices
from .findings import describe_regression
from .main_branch import describe_main
from .plain_script import script_for_cell
from .rerun import environment, probe_command, quoted_file, uv_command

WITHDRAWN = "An earlier answer stood here. It no longer holds, so it was withdrawn.\n"
_MAX_FILE_LENGTH = 6000
_MAX_FILES = 6
_MAX_ROWS = 12


def asking(missing: str) -> str:
    """Return the comment for an issue in which nothing could be run. `missing` says what to ask for."""
    return md.document(
        md.text(f"We tried to run this report, and could not: {missing}."),
        "If you can, please add what is missing, with the whole output and that of `pip freeze`. We will try again.",
    )


def _newest_release_remark(record: Record, entry: Entry) -> str:
    later_releases = [release for release in record.releases if Version(release) > entry.order]
    if any(release not in record.yanked for release in later_releases):
        return ", the newest release that we could install"
    return ", the newest release"


def _headline(record: Record, claimed: Claims, entry: Entry) -> str:
    subject = md.text(record.subject)
    if claimed.state is State.FIXED and claimed.upgrade:
        # "Gone" claims less: the exact release of the fix is not known.
        verb = "Fixed" if claimed.fixed_in else "Gone"
        headline = f"**{verb} in {subject} {md.text(claimed.upgrade.version)}.**"
    elif not entry.is_plain:
        headline = f"**Reproduced on unreleased code of {subject}.**"
    elif claimed.state is State.OPEN:
        headline = f"**Reproduced on {subject} {md.text(entry.version)}{_newest_release_remark(record, entry)}.**"
    else:
        headline = f"**Reproduced on {subject} {md.text(entry.version)}.**"
    if claimed.on_main in (None, "unknown", "outdated"):
        return headline
    return f"{headline} {md.text(describe_main(claimed))}"


def _history(claimed: Claims) -> str:
    """Say that an open bug was once fixed and came back, or else that no fix was seen."""
    for finding in claimed.affected:
        description = describe_regression(finding)
        if description:
            return description
    return "we saw no release that fixes it"


def _advice(record: Record, claimed: Claims) -> str:
    if claimed.issue_state is State.FIXED and claimed.upgrade:
        upgrade = shlex.join(["pip", "install", "--upgrade", f"{record.subject}>={claimed.upgrade.version}"])
        return f"Please upgrade with {md.code(upgrade)}. If you still see the problem then, say so here."
    if claimed.issue_state is State.FIXED_ON_MAIN:
        return "The next release should have the fix. Until then, you can install from the repository."
    advice = f"{md.text(sentence(_history(claimed)))} Nothing more is needed from you."
    workarounds = [entry.workaround for entry in record.cells if entry.workaround and entry.effect == "works"]
    if workarounds:
        names = listed(dict.fromkeys(workarounds), "or")
        advice += f" This avoided it in our runs: {md.text(names)}."
    return advice


def _code_in_table(text: str) -> str:
    return md.code(text.replace("|", "\N{BROKEN BAR}"), 200)


def _observation(entry: Entry) -> str:
    """Say what the script did on one release."""
    if entry.verdict == Verdict.NOT_REPRODUCED and not entry.outcome:
        return "it runs without that problem"
    if not entry.has_sighting and not entry.outcome:
        return f"it fails for another reason: {_code_in_table(entry.detail or 'unknown')}"
    observation = _code_in_table(probe_outcome(entry) or "no output")
    if entry.verdict == Verdict.FLAKY:
        observation += f" (in {entry.reproduced} of {entry.total} runs)"
    return observation


def _table(record: Record, claimed: Claims, shown: Entry) -> str | None:
    """Return a table with one row for each stretch of releases on which the script did the same."""
    finding = claimed.finding_for(shown)
    if not finding:
        return None
    entries = [entry for entry in finding.entries if entry.was_run]
    rows = []
    for observation, stretch in groupby(entries, _observation):
        versions = ", ".join(entry.version for entry in stretch)
        rows.append([md.text(versions), observation])
    if not rows:
        return None
    return md.table([md.text(record.subject), "what we saw"], rows[-_MAX_ROWS:])


def _script_and_command(record: Record, entry: Entry, locks: LockFolder) -> Iterator[str]:
    if not entry.evidence:
        return
    trial = entry.evidence.trial
    other_files = dict(record.about.files)
    script = other_files.pop(trial.probe.file, None)
    if script and trial.session:
        script = script_for_cell(script, record, entry)
    elif script and trial.probe.kind == "function":
        script += f'\n\nif __name__ == "__main__":\n    {trial.probe.name}()\n'
    yield quoted_file(trial.probe.file, script, 3 * _MAX_FILE_LENGTH)
    for name, text in list(other_files.items())[:_MAX_FILES]:
        yield quoted_file(name, text, _MAX_FILE_LENGTH)
    lock = locks.lock_of(entry)
    if lock and entry.is_plain:
        command = uv_command(entry.python, lock.versions, environment(record, entry, trial), probe_command(trial))
        where = "" if entry.variant == "cpu" else " and real GPUs"
        yield f"To run it yourself on {md.text(entry.version)}, with uv{where}:"
        yield md.block(command[:_MAX_FILE_LENGTH], "sh")
    if record.about.only_needs_comparison:
        yield "That run alone may show nothing: the symptom is in a comparison that repro-harness makes."
    if record.about.needs_resources:
        yield "It also needs the servers, downloads or system libraries that it uses."


def _caveats(record: Record) -> Iterator[str]:
    """Say where the answer depends on something other than the reporter's own code."""
    if record.written_by:
        yield f"It was written by the model {md.text(record.written_by)}, and is not the code of your report."
    elif record.about.supplied:
        yield "It is a probe that a maintainer supplied, and not the code of your report."
        yield "Please check that it tests your problem."
    elif record.about.probe_digest not in (None, PROBE_FROM_REPORT):
        yield "A maintainer has supplied or adjusted this probe, so it may not be the code of your report."
    if record.about.stand_ins:
        yield f"A small model with random weights took the place of {md.text(listed(record.about.stand_ins))}."
    if record.ruling:
        yield f"A maintainer has confirmed that what {md.text(record.ruling.release or '')} does is right."
    elif record.about.unchecked:
        yield f"It does not check {md.text(listed(record.about.unchecked))}."


def comment(record: Record, locks: LockFolder) -> str:
    """Return the comment for an issue that a run has confirmed."""
    claimed = claims(record)
    entry = example_cell(record)
    assert entry
    introduction = f"We ran the script below, on Linux with Python {md.text(entry.python)}."
    devices = describe_devices([entry])
    if devices:
        introduction += f" It ran on {md.text(devices)}."
    return md.document(
        _headline(record, claimed, entry),
        " ".join([introduction, *_caveats(record)]),
        _table(record, claimed, entry),
        _advice(record, claimed),
        md.details("The script", *_script_and_command(record, entry, locks)),
    )

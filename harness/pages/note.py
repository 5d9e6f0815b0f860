"""The evidence note: what is confirmed, what is not, and how to rerun it, short enough for a GitHub comment."""

import shlex
from dataclasses import replace

from packaging.version import Version

from ..inside.events import shorten
from ..judge import narration
from ..judge.claims import claims
from ..ledger.locks import LockFolder
from ..model.python import in_order
from ..model.record import Entry, Record
from ..model.verdict import AFFECTED, Verdict
from ..text import count, listed
from . import markdown as md
from . import remarks
from .answer import exhibit
from .bundle import DRIVER, Bundle
from .findings import outcome, overall
from .grid import grid
from .places import spans
from .remarks import Remark
from .runs import sections, source_lines, telling_run
from .table import markdown_answer, markdown_grid, markdown_remark

GITHUB_LIMIT = 65_536
_STATUS = {
    "open": "open: the latest release is affected",
    "affected": "affected; there is no answer for the latest release",
    "changed": "changed: a person must say whether the new outcome is right",
    "fixed": "fixed",
    "not reproduced": "not reproduced in what was run",
    "undecided": "undecided: no cell gave a clear answer",
}


def telling_seed(entry: Entry) -> str | None:
    run = telling_run(entry)
    return run.ranks[0].hash_seed if run and run.ranks and entry.verdict == Verdict.FLAKY else None


def _header(record: Record) -> str:
    ran = [entry for entry in record.cells if entry.was_run and not entry.stale]
    tried = [entry for entry in remarks.tried_remedies(record) if entry.workaround is not None and not entry.stale]
    results = {name: {entry.effect for entry in tried if entry.workaround == name} for name in record.about.workarounds}
    working = [
        name + ("" if found == {"works"} else " (in some series)")
        for name, found in results.items()
        if "works" in found
    ]
    fields = {
        "Evidence": f"{count(sum(entry.total for entry in ran), 'isolated run')} in {count(len(ran), 'cell')}",
        "Outcome": outcome(record),
        "Status": _STATUS[claims(record).state],
        "Cause": record.about.cause,
        "Fixed in": overall(record)[1],
        "Workaround": listed(working, "or") or ("none of those tried works" if tried else "none was tried"),
        "Checked": (record.checked or "-")[:10],
    }
    return md.bullets(f"**{name}:** {md.text(said, 3000)}" for name, said in fields.items() if said)


def _confirmed(record: Record, shown: Entry | None) -> list[str]:
    lines = [
        markdown_remark(one)
        for one in (*remarks.seen(record), *remarks.remedies(record, settled=True), *remarks.blames(record))
    ]
    if not shown or not (proof := shown.evidence) or not (run := telling_run(shown)):
        return lines
    for source in source_lines(run, record.subject) if shown.reproduced else []:
        place = md.code(f"{source.file}:{source.line}")
        lines.append(f"In {md.text(shown.version)}, at {place} in {md.code(source.function)}: {md.code(source.text)}")
    for control in proof.controls:
        ranks = control.run.ranks if control.run else ()
        said = "; ".join(dict.fromkeys(map(narration.ending, ranks))) if control.passed else control.detail
        result = f"Control {md.code(control.name)} {'passed' if control.passed else 'failed'}"
        lines.append(f"{result}." if said == "returned" else f"{result}: {md.code(said)}")
    limits = {
        "memory": f"{proof.limits.memory / 2**30:.3g} GiB of memory",
        "cpus": f"{proof.limits.cpus:g} CPU",
        "pids": f"{proof.limits.pids} processes",
    }
    enforced = listed(said for name, said in limits.items() if name not in proof.unenforced)
    isolation = f"Each run had a fresh container with {listed(proof.isolation)}"
    return [*lines, md.text(f"{isolation}, and a limit of {enforced}." if enforced else f"{isolation}.")]


def not_confirmed(record: Record) -> list[Remark]:
    """What follows from the cells that were not run, and the author's own open questions."""
    ran = [entry for entry in remarks.current(record) if entry.was_run]
    tested = {entry.order for entry in ran}
    lines = []
    if missing := [release for release in record.releases if Version(release) not in tested]:
        lines.append(f"Not run: {record.subject} {spans(record, missing)}.")
    if ran:
        pythons = listed(in_order(entry.python for entry in ran))
        lines.append(
            f"Not run: any Python but {pythons}, or any platform but Linux on {listed(sorted({e.arch for e in ran}))}."
        )
    if any(entry.evidence and entry.evidence.torch for entry in ran) and all(entry.variant != "cuda" for entry in ran):
        lines.append("Not run: a GPU, and so NCCL.")
    if ran and all(entry.as_of != "latest" for entry in ran):
        lines.append("Not run: today's dependencies. Each release had those of an earlier day.")
    tried = {entry.workaround for entry in remarks.tried_remedies(record) if entry.was_run and not entry.stale}
    lines += [f'Not run: the workaround "{name}".' for name in record.about.workarounds if name not in tried]
    own = map(Remark, (*lines, *record.about.unconfirmed))
    return [*own, *remarks.remedies(record, settled=False), *remarks.obstacles(record), *remarks.caveats(record)]


def _next_steps(record: Record) -> list[str]:
    name, now = shlex.quote(record.about.path or record.recipe), claims(record).state
    affected = claims(record).affected
    steps = {}
    if now != "fixed":
        steps[f"repro recheck {name}"] = "When the next release is out" if now == "open" else "For the latest release"
    if now == "open":
        steps[f"repro matrix {name} --candidate FIX"] = "For a proposed fix (a patch, a branch or a pull request)"
    searched = all(one.spans[0].start or one.entries[0].verdict not in AFFECTED for one in affected)
    if not searched or any(not edge.holds and not edge.blame for one in affected for edge in one.boundaries):
        steps[f"repro bisect {name}"] = "For the ends of the affected range"
    if any(entry.reason == "no-gpu" for entry in record.cells):
        steps[f"repro matrix {name} --resume"] = "On a machine with GPUs"
    steps = steps or {f"repro recheck {name}": "To see that it stays fixed in later releases"}
    return [f"{when}: {md.code(command)}" for command, when in steps.items()]


def export_command(record: Record, shown: Entry) -> str:
    others = [entry.choices() for entry in record.cells if entry.is_plain]
    words = ["repro", "export", record.about.path or record.recipe, shown.version]
    for name, own in shown.choices().items():
        if any(other.get(name) != own for other in others):
            words += ["--where", f"{name}={own}"]
    return shlex.join(words)


def _rerun(record: Record, shown: Entry, locks: LockFolder, room: int) -> list[str]:
    proof, about, run = shown.evidence, record.about, telling_run(shown)
    if not proof or not run or not locks.has(proof.lock) or about.prepares:
        return []
    lock = locks.read(proof.lock)
    bundle = Bundle(shown, lock, proof.trial, proof.limits, about.hangs, about.warns, telling_seed(shown))
    export = md.code(export_command(record, shown), 2000)
    intro = f"The cell: {md.text(shown.describe())}. {export} writes these files, with the wheels."
    if proof.baseline:
        intro += f" Do the same for {md.text(proof.baseline.version)}, and compare the two."
    if lock.base.kind != "registry":
        official = md.code(f"FROM python:{lock.base.minor}-slim")
        intro += (
            f" It also writes `base.tar`; to do without, put {official} in place of the first `FROM` and the `ADD`."
        )
    if lock.system or bundle.has_servers or any(wheel.build for wheel in lock.wheels):
        intro += " The other archives and built wheels that the Dockerfile names come only from that command."
    probe = proof.trial.probe.file
    files = [("Dockerfile", "dockerfile", bundle.dockerfile), ("requirements.txt", "text", bundle.requirements)]
    for name in sorted(about.files, key=lambda name: name != probe)[:10]:
        files.append(
            (f"probe/{name}", "python" if name.endswith(".py") else "text", about.files[name] or "(not quoted)")
        )
    files += [(f"probe/{DRIVER}", "python", bundle.driver)] if bundle.driver else []
    endings = "\n".join(f"rank {rank.rank}: {narration.ending(rank)}" for rank in run.ranks)
    output = "\n\n".join(
        [endings, *(f"--- {title}\n{shorten(text.rstrip(), room // 4)}" for title, text in sections(run))]
    )
    return [
        intro,
        *(f"{md.code(name)}\n\n{md.block(shorten(text, room), language)}" for name, language, text in files),
        md.block(shorten(bundle.commands, max(room, 2000)), "sh"),
        "The output of one run, by rank:",
        md.block(shorten(output, room)),
    ]


def _note(record: Record, locks: LockFolder, room: int) -> str:
    shown, whole = exhibit(record), grid(record)
    table = markdown_grid(whole)
    if len(table) > room:
        # Only the rows beside a change of verdict, and the two ends.
        looks = [None, *([entry and entry.verdict for entry in row.entries] for row in whole.rows), None]
        rows = [
            row for place, row in enumerate(whole.rows, 1) if not looks[place - 1] == looks[place] == looks[place + 1]
        ]
        table = markdown_grid(replace(whole, rows=tuple(rows))) + "\n\nRows like both of their neighbours are left out."

    def fitting(lines: list[str]) -> str:
        kept = list(lines)
        while sum(map(len, kept)) > room:
            kept.pop()
        return md.bullets(kept if kept == lines else [*kept, f"{len(lines) - len(kept)} more are in the record."])

    evidence = md.details(
        "The evidence: every cell, and what is and is not confirmed",
        _header(record),
        table if len(table) <= room else "The table is too large for a comment; the record has it.",
        md.text(remarks.setting(record)),
        "### Confirmed",
        fitting(_confirmed(record, shown)) or "Nothing.",
        "### Not yet confirmed",
        fitting([markdown_remark(remark) for remark in not_confirmed(record)]) or "Nothing.",
        "### Next verification",
        md.bullets(_next_steps(record)),
    )
    rerun = _rerun(record, shown, locks, room) if shown else []
    return md.document(
        *markdown_answer(record, "##"), evidence, md.details("Rerun it with Docker alone", *rerun) if rerun else None
    )


def note(record: Record, locks: LockFolder) -> str:
    """Each long part gets less room until the whole fits."""
    room = 32_000
    while len((text := _note(record, locks, room)).encode()) > GITHUB_LIMIT and room > 100:
        room //= 2
    return text

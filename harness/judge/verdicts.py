"""From observations to verdicts. Pure, and leaning toward "could not tell"."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from harness.base.model.observation import Rank, Run
from harness.base.model.record import Outcome
from harness.base.model.verdict import AFFECTED, Effect, Verdict
from harness.base.text import listed, one_line
from harness.recipes.symptom import Expected, Symptom

from . import confidence, output_matching, run_summary, sandbox_failures, statements, symptoms, watchers
from .matching import as_clues, first_with
from .message_matching import DIAGNOSTIC, is_same_message
from .symptoms import prints

_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
_REASONS = {"raised": "exception", "signalled": "signal", "exited": "exit", "skipped": "exit"}


@dataclass(frozen=True)
class RunJudgement:
    """What one run showed."""

    result: Literal["symptom", "clean", "failed"]
    reason: str | None = None
    detail: str = ""
    outcome: Outcome | None = None


@dataclass(frozen=True)
class Allowed:
    """What a recipe allows a run that ends as it should."""

    exits: Collection[int] = (0,)
    may_fail: Collection[str] = ()
    runs_tests: bool = False
    blind: Collection[str] = ()
    """The watchers that do not work on the run's Python."""
    expected: Sequence[Expected] = ()
    is_whole: bool = True
    """False if the recipe leaves a part of its report unchecked."""


@dataclass(frozen=True)
class CellJudgement:
    """What the runs of one cell come to."""

    verdict: Verdict
    reproduced: int
    total: int
    reason: str | None
    detail: str


def _before_the_probe(run: Run) -> RunJudgement | None:
    said = one_line(run.launcher_output.strip().rpartition("\n")[2])
    if run.ending == "surplus":
        return RunJudgement("failed", "rank-count", f"the launcher started more ranks than {run.expected_ranks}")
    if run.ending == "launcher" and 0 < len(run.ranks) < run.expected_ranks and not run.launcher_status:
        return RunJudgement(
            "failed", "rank-count", f"the launcher started {len(run.ranks)} of {run.expected_ranks} ranks"
        )
    if run.ending == "launcher":
        return RunJudgement(
            "failed", "launcher", f"the launcher ended with status {run.launcher_status}: {said}".rstrip(": ")
        )
    for rank in run.failures:
        if not rank.started:
            reason = "import" if rank.outcome == "raised" else _REASONS[rank.outcome]
            return RunJudgement("failed", reason, "before the probe: " + run_summary.failure(run, rank))
    if len(run.ranks) < run.expected_ranks or not all(rank.started for rank in run.ranks):
        where = run_summary.hang(run) or "the launcher started no rank"
        return RunJudgement("failed", "timeout", f"the probe was not reached within startup_timeout: {where}")
    return None


def _earlier_statement(run: Run, wanted: Sequence[Symptom], allowed: Allowed) -> RunJudgement | None:
    """Fail a session in which a statement has failed that prepares for those that are judged."""
    for rank in run.ranks:
        statement = statements.failed_preparation(rank, wanted, allowed.expected, allowed.may_fail)
        if statement and statement.error:
            said = f"statement {statement.number + 1}, before the last: {run_summary.error(statement.error)}"
            return RunJudgement("failed", "import" if statement.error.name in _IMPORT_ERRORS else "exception", said)
    return None


def _is_right_error(rank: Rank, wanted: Sequence[Symptom], allowed: Allowed) -> bool:
    return symptoms.is_proper_error(wanted, rank) or statements.is_expected_error(rank, allowed.expected)


def _ended_well(rank: Rank, wanted: Sequence[Symptom], allowed: Allowed) -> bool:
    if rank.outcome == "raised":
        is_import = any(error.name in _IMPORT_ERRORS for error in rank.exceptions[:1])
        return _is_right_error(rank, wanted, allowed) or (allowed.runs_tests and 1 in allowed.exits and not is_import)
    if rank.outcome == "exited":
        # Status 0 here is a function that left without returning. A tool that dies of an error exits with 1 too.
        has_crashed = any(stray.where != "a test" for stray in rank.strays)
        return rank.status != 0 and rank.status in allowed.exits and not has_crashed
    return rank.outcome == "returned" and 0 in allowed.exits


def _failure(run: Run, first: Rank, wanted: Sequence[Symptom]) -> RunJudgement:
    reason = _REASONS.get(first.outcome, "exit")
    if not first.exceptions and first.strays:
        said = f"{run_summary.failure(run, first)}, after {run_summary.error(first.strays[0])}"
        return RunJudgement("failed", reason, said + run_summary.near_miss(first.strays, wanted))
    said = run_summary.failure(run, first) + run_summary.near_miss(first.exceptions, wanted)
    said += run_summary.spoiled_hang(run, wanted) if run.failures else ", with a status that is not among `exits`"
    if first.exceptions and first.exceptions[0].name in _IMPORT_ERRORS:
        return RunJudgement("failed", "import", said)
    outcome = Outcome(kind="error", text=run_summary.ending(first)) if first.outcome in ("raised", "exited") else None
    return RunJudgement("failed", reason, said, outcome)


def _with_the_symptom(run: Run, wanted: Sequence[Symptom], seen: dict[tuple[str | None, int], str]) -> RunJudgement:
    """Judge a run that shows a symptom. Where the recipe holds several failures, note whether all of them show."""
    named = list(dict.fromkeys(symptom.statement for symptom in wanted if symptom.statement))
    is_by_value = len(named) > 1 and not any(symptom.warns or symptom.output for symptom in wanted)
    results = statements.results_in_words(run.ranks[0], named) if is_by_value else "; ".join(seen.values())
    # Beside symptoms that name their statements, one that names none is a further form of any of them.
    failures = {(symptom.statement, symptom.part) for symptom in wanted if symptom.statement or not named}
    is_partial = len(failures) > 1 and not failures <= seen.keys()
    return RunJudgement("symptom", None, results, Outcome(kind="partial", text=results) if is_partial else None)


def _in_the_probe(run: Run, wanted: Sequence[Symptom], allowed: Allowed) -> RunJudgement:
    if seen := symptoms.sightings(wanted, run):
        return _with_the_symptom(run, wanted, seen)
    if all(_ended_well(rank, wanted, allowed) for rank in run.ranks):
        return _clean(run, wanted, allowed)
    ended = (*run.failures, *(rank for rank in run.ranks if rank.outcome == "returned"))
    if first := next((rank for rank in ended if not _ended_well(rank, wanted, allowed)), None):
        return _failure(run, first, wanted)
    if run.ending == "starved":
        return RunJudgement("failed", "timeout", "the machine was too busy to give the probe its time")
    state = "importing" if any(stack.importing for rank in run.ranks for stack in rank.stacks) else "running"
    return RunJudgement("failed", "timeout", f"still {state} at the timeout: {run_summary.hang(run)}")


def _near_miss(rank: Rank, wanted: Sequence[Symptom]) -> RunJudgement | None:
    """Fail a rank in which something went by that may have been the symptom."""
    if curled := run_summary.differs_in_quotes(rank, wanted):
        said = f"it showed the symptom's text with other quotes or apostrophes; copy them as they are: {curled}"
        return RunJudgement("failed", "output", said)
    if rank.undescribed and any(symptom.raises for symptom in wanted):
        said = f"an uncaught {one_line(rank.undescribed)} could not be compared with the symptom"
        return RunJudgement("failed", "exception", said)
    for key, all_seen in (("raises", rank.strays), ("warns", rank.warnings)):
        for seen in all_seen:
            if run_summary.is_misspelt(seen, wanted, key):
                return RunJudgement(
                    "failed", "exception", run_summary.error(seen) + run_summary.near_miss([seen], wanted, key)
                )
    for symptom in wanted:
        if symptom.any_wording and (other := _in_another_form(symptom, rank)):
            return RunJudgement("failed", "output", f"it still complains: {other}", Outcome(kind="error", text=other))
    return None


def _in_another_form(symptom: Symptom, rank: Rank) -> str | None:
    """Return a warning or a printed line that may be the symptom's complaint in another form."""
    lines = f"{rank.stdout}\n{rank.stderr}".splitlines()
    if symptom.warns:
        # Of the warnings of one class, only the first is kept. A reworded one may have come after it.
        reclassed = (warning for warning in rank.warnings if is_same_message(str(symptom.message), warning.message))
        other = first_with(as_clues({"class": symptom.warns}), rank.warnings) or next(reclassed, None)
        return run_summary.error(other) if other else None
    if symptom.raises:
        printed_errors = (line for line in lines if f"{symptom.raises}: {symptom.message}" in line)
        return next(map(one_line, printed_errors), None)
    return next(map(one_line, filter(DIAGNOSTIC.search, lines)), None)


def _in_place_of(symptom: Symptom, rank: Rank, wanted: Sequence[Symptom], allowed: Allowed) -> RunJudgement:
    """Judge what a symptom's statement did in its place. `rank` is as of that statement."""
    own = [other for other in wanted if other.statement == symptom.statement]
    if _is_right_error(rank, own, allowed):
        return RunJudgement("clean", outcome=Outcome(kind="right", text=run_summary.ending(rank)))
    if rank.outcome == "raised" and not allowed.runs_tests:
        return _failure(Run(ending="failed", ranks=(rank,)), rank, own)
    if not prints.names_a_value(symptom) or (rank.rank and not rank.printed):
        return RunJudgement("clean")
    outcome = prints.other_value(symptom, rank)
    if doubt := prints.doubt(symptom, rank, outcome):
        return RunJudgement("failed", "output", doubt, outcome)
    return RunJudgement("clean", outcome=outcome)


def _unmet(expected: Expected, run: Run) -> RunJudgement | None:
    """Fail a run in which no rank gives an expected result."""
    if any(statements.is_met(expected, rank) for rank in run.ranks):
        return None
    rank = statements.at_statement(run.ranks[0], expected.statement)
    result = statements.result_of(rank)
    wanted = expected.raises or output_matching.in_a_line(expected.prints or "no error")
    where = one_line(expected.statement or "it", 80)
    outcome = Outcome(kind="error" if rank.outcome == "raised" else "value", text=result)
    return RunJudgement("failed", "output", f"{where} gave {result or 'nothing'}, and {wanted} is expected", outcome)


def _clean(run: Run, wanted: Sequence[Symptom], allowed: Allowed) -> RunJudgement:
    """Judge a run whose ranks all ended well. It is clean if it gives what is expected, and nothing is in doubt."""
    if blind := watchers.needed_among(allowed.blind, wanted):
        said = f"the harness cannot watch {listed(blind)} on this Python, so the symptom may have gone unseen"
        return RunJudgement("failed", "watcher", said)
    parts: list[RunJudgement | None] = []
    for rank in run.ranks:
        for symptom in wanted:
            parts.append(_in_place_of(symptom, statements.at_statement(rank, symptom.statement), wanted, allowed))
        parts.append(_near_miss(rank, wanted))
    parts += [_unmet(expected, run) for expected in allowed.expected]
    if failure := next((part for part in parts if part and part.result == "failed"), None):
        return failure
    outcomes = [part.outcome for part in parts if part and part.outcome]
    outcome = min(outcomes, key=lambda outcome: outcome.kind == "right", default=None)
    if not allowed.is_whole:
        outcome = Outcome(kind="unchecked", text=outcome.text if outcome else "no error")
    return RunJudgement("clean", outcome=outcome)


def _not_as_asked(run: Run) -> RunJudgement | None:
    """Fail a run that was not as the recipe asks.

    A run that lacked its GPU or its plugin says nothing of the bug, however it ended.
    """
    if lack := run.no_gpu:
        cause = f": {one_line(lack.said)}" if lack.said else ""
        advice = ". SELinux keeps containers from the GPU's devices" if "Insufficient Permissions" in cause else ""
        driver = f" (driver {run.gpu.driver})" if run.gpu else ""
        return RunJudgement("failed", "no-gpu", f"{lack.framework} sees no GPU{driver}{cause}{advice}")
    for plugin in filter(None, (rank.dropped_plugin for rank in run.ranks)):
        return RunJudgement("failed", "launcher", f"accelerate ran without {plugin}, which needs `variant: cuda`")
    return None


def judge_run(
    run: Run, wanted: Sequence[Symptom], without: Collection[str] = (), allowed: Allowed | None = None
) -> RunJudgement:
    allowed = allowed or Allowed()
    if unlike := _not_as_asked(run):
        return unlike
    if (run.limit or "").startswith("memory") and any(symptom.out_of for symptom in wanted):
        reached = len(run.ranks) == run.expected_ranks and all(rank.started for rank in run.ranks)
        if reached:
            return RunJudgement("symptom", None, "ran out of memory")
    if run.limit:
        return RunJudgement(
            "failed", "limit", f"hit a limit ({run.limit}); raise it under `limits` if that is not the bug"
        )
    if run.service_failure:
        return RunJudgement("failed", "sandbox", one_line(run.service_failure, 600))
    judged = _before_the_probe(run) or _earlier_statement(run, wanted, allowed) or _in_the_probe(run, wanted, allowed)
    if judged.result != "clean" and run.conditions and (inherited := run.conditions.inherited):
        said = f"it ran under your shell's {listed(f'`{one}`' for one in inherited)}; lift that, or use Docker"
        return RunJudgement("failed", "limit", f"{said}. Seen: {judged.detail}")
    if judged.result != "clean" and (want := sandbox_failures.lack(run, without)):
        return RunJudgement("failed", "sandbox", f"{sandbox_failures.in_words(want)}. Seen: {judged.detail}")
    if judged.reason and (port := sandbox_failures.absent_server(run)):
        return replace(judged, detail=f"{judged.detail} ({sandbox_failures.server_in_words(port)})")
    return judged


def side_remarks(runs: Sequence[Run], wanted: Sequence[Symptom] = ()) -> tuple[str, ...]:
    """Return what the runs saw that is not the symptom."""
    said = [
        f"it wanted {one_line(name)}, and did without"
        for run in runs
        if run.result != "failed"
        for name in run.unserved[:1]
    ]
    for rank in (rank for run in runs if run.result != "failed" for rank in run.ranks):
        hosts = [want.name for want in rank.wants if want.kind == "network"]
        said += [f"it wanted the network ({one_line(host)}), and did without" for host in hosts[:1]]
    for rank in (rank for run in runs if run.result == "clean" for rank in run.ranks):
        said += [f"uncaught, and not the symptom: {run_summary.error(stray)}" for stray in rank.strays[:2]]
        if rank.printed and any(symptom.prints for symptom in wanted):
            said.append(f"printed {output_matching.in_a_line(rank.printed)}")
        said += [one_line(rank.note)] if rank.note else []
    return tuple(dict.fromkeys(said))[:5]


def crashed_at_exit(runs: Sequence[Run], wanted: Sequence[Symptom]) -> bool:
    signals = {symptom.signal for symptom in wanted if symptom.signal}
    return all(run.result == "clean" and any(rank.exit_signal in signals for rank in run.ranks) for run in runs)


def judge_control(
    run: Run, wanted: Sequence[Symptom], without: Collection[str] = (), allowed: Allowed | None = None
) -> RunJudgement:
    """Judge one run of a control.

    A control that shows the symptom has failed. A bare `exit: 0` is ignored, since any clean control matches it.
    """
    telling = (one for one in wanted if one.exit != 0 or one.output or one.warns or one.prints)
    # A control prints its own value, which need not be the probe's right one.
    without_results = [symptom.model_copy(update={"instead_of": None}) for symptom in telling]
    return judge_run(run, without_results, without, replace(allowed or Allowed(), expected=()))


def judge_cell(runs: Sequence[RunJudgement], controls: Sequence[tuple[str, RunJudgement]] = ()) -> CellJudgement:
    results = Counter(run.result for run in runs)
    shown, clean, total = results["symptom"], results["clean"], len(runs)
    seen = next((run.detail for run in runs if run.result == "symptom"), "")
    failures = [run for run in runs if run.result == "failed"]

    def judgement(verdict: Verdict, reason: str | None, detail: str) -> CellJudgement:
        return CellJudgement(verdict, shown, total, reason, detail)

    if blind := next((run for run in runs if run.reason == "no-gpu"), None):
        return CellJudgement(Verdict.UNTESTABLE, 0, 0, "no-gpu", blind.detail)
    if all(run.reason == "rank-count" for run in runs):
        return CellJudgement(Verdict.UNTESTABLE, 0, 0, "rank-count", runs[0].detail)
    broken = next(((name, control) for name, control in controls if control.result != "clean"), None)
    # A control that fails just as the probe did, for want of an import, a launcher or a library, says nothing more.
    if broken and not (
        len(failures) == total and broken[1].reason == failures[0].reason in ("import", "launcher", "sandbox")
    ):
        return judgement(Verdict.OTHER_FAILURE, "control", f"the control {broken[0]} failed: {broken[1].detail}")
    if shown == total:
        return judgement(Verdict.REPRODUCED, None, seen)
    if clean == total:
        return judgement(Verdict.NOT_REPRODUCED, None, confidence.clean_sentence(total))
    if shown and clean:
        return judgement(Verdict.FLAKY, None, f"{confidence.rate_sentence(shown, total)}: {seen}")
    reason = Counter(run.reason for run in failures).most_common(1)[0][0]
    detail = next(run.detail for run in failures if run.reason == reason)
    share = "" if len(failures) == total else f"{len(failures)} of {total} runs: "
    return judgement(Verdict.OTHER_FAILURE, "launcher" if reason == "rank-count" else reason, share + detail)


def effect(judgement: CellJudgement, runs: Sequence[RunJudgement], clean_runs_needed: int) -> Effect:
    """Return what a workaround or a candidate did to a cell that showed the symptom."""
    if judgement.verdict == Verdict.NOT_REPRODUCED:
        return "works" if judgement.total >= clean_runs_needed else "inconclusive"
    if judgement.verdict in AFFECTED:
        return "no-effect"
    changed = judgement.reason in ("exception", "signal", "exit", "timeout")
    return "changes-failure" if changed and all(run.result == "failed" for run in runs) else "inconclusive"

"""Judge a run in which every rank reached the probe: it showed the symptom, was clean, or failed in another way."""

from collections.abc import Mapping, Sequence

from harness.base.model.observation import Rank, Run
from harness.base.model.record import Outcome
from harness.base.text import listed, one_line
from harness.recipes.symptom import Expected, Symptom

from . import near_misses, output_matching, run_summary, statements, watchers
from .judgements import RunJudgement, RunRules
from .symptoms import FailureKey, describe_matches, ends_with_proper_error, prints

_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
# The `reason` of a failed run, by the outcome of the rank that failed.
REASON_BY_OUTCOME = {"raised": "exception", "signalled": "signal", "exited": "exit", "skipped": "exit"}
_TESTS_FAILED_STATUS = 1


def judge_probe(run: Run, symptoms: Sequence[Symptom], rules: RunRules) -> RunJudgement:
    setup_failure = _check_setup_statements(run, symptoms, rules)
    if setup_failure:
        return setup_failure

    matches = describe_matches(symptoms, run)
    if matches:
        return _judge_symptom(run, symptoms, matches)
    if all(_ended_normally(rank, symptoms, rules) for rank in run.ranks):
        return _judge_normal_end(run, symptoms, rules)

    earlier_failure = _check_earlier_statements(run, symptoms, rules)
    if earlier_failure:
        return earlier_failure
    returned = [rank for rank in run.ranks if rank.outcome == "returned"]
    for rank in (*run.failures, *returned):
        if not _ended_normally(rank, symptoms, rules):
            return _judge_other_failure(run, rank, symptoms)

    if run.ending == "starved":
        return RunJudgement.failure("timeout", "the machine was too busy to give the probe its time")
    if run.ending == "deadlock":
        return RunJudgement.failure("timeout", f"a deadlock: {run_summary.describe_hang(run)}")
    activity = "importing" if run_summary.is_importing(run) else "running"
    return RunJudgement.failure("timeout", f"still {activity} at the timeout: {run_summary.describe_hang(run)}")


def _check_setup_statements(run: Run, symptoms: Sequence[Symptom], rules: RunRules) -> RunJudgement | None:
    """Fail a session if a statement failed that only prepares for those that are judged."""
    for rank in run.ranks:
        statement = statements.first_failed_setup(rank, symptoms, rules.expected, rules.may_fail)
        if statement and statement.error:
            reason = "import" if statement.error.name in _IMPORT_ERRORS else "exception"
            detail = f"setup statement {statement.number + 1} failed: {run_summary.describe_error(statement.error)}"
            return RunJudgement.failure(reason, detail)
    return None


def _check_earlier_statements(run: Run, symptoms: Sequence[Symptom], rules: RunRules) -> RunJudgement | None:
    """Fail a session by another error of a symptom's statement, since its last error may only follow from that."""
    for rank in run.ranks:
        for symptom in symptoms:
            at_statement = statements.at_statement(rank, symptom.statement)
            if at_statement is rank or at_statement.outcome != "raised":
                continue
            judgement = _judge_statement(symptom, at_statement, symptoms, rules)
            if judgement.result == "failed":
                return judgement
    return None


def _judge_symptom(run: Run, symptoms: Sequence[Symptom], matches: Mapping[FailureKey, str]) -> RunJudgement:
    """Judge a run that shows a symptom. If the recipe holds several failures, note whether all of them show."""
    named_statements = list(dict.fromkeys(symptom.statement for symptom in symptoms if symptom.statement))
    checks_output = any(symptom.warns or symptom.output for symptom in symptoms)
    if len(named_statements) > 1 and not checks_output:
        detail = statements.describe_results(run.ranks[0], named_statements)
    else:
        detail = "; ".join(matches.values())

    # If some symptoms name their statements, one that names none is only another form of those.
    failures = {(symptom.statement, symptom.part) for symptom in symptoms if symptom.statement or not named_statements}
    if len(failures) > 1 and not failures.issubset(matches):
        return RunJudgement("symptom", detail=detail, outcome=Outcome(kind="partial", text=detail))
    return RunJudgement("symptom", detail=detail)


def _raised_import_error(rank: Rank) -> bool:
    return bool(rank.exceptions) and rank.exceptions[0].name in _IMPORT_ERRORS


def _raised_right_error(rank: Rank, symptoms: Sequence[Symptom], rules: RunRules) -> bool:
    return ends_with_proper_error(symptoms, rank) or statements.ends_with_expected_error(rank, rules.expected)


def _ended_normally(rank: Rank, symptoms: Sequence[Symptom], rules: RunRules) -> bool:
    if rank.outcome == "raised":
        if _raised_right_error(rank, symptoms, rules):
            return True
        tests_may_fail = rules.runs_tests and _TESTS_FAILED_STATUS in rules.exits
        return tests_may_fail and not _raised_import_error(rank)
    if rank.outcome == "exited":
        # Status 0 here is a function that left without returning. A tool that dies of an error exits with 1 too.
        has_crashed = any(error.where != "a test" for error in rank.strays)
        return rank.status != 0 and rank.status in rules.exits and not has_crashed
    return rank.outcome == "returned" and 0 in rules.exits


def _judge_other_failure(run: Run, rank: Rank, symptoms: Sequence[Symptom]) -> RunJudgement:
    """Judge a run that did not show the symptom, by the first rank that did not end normally."""
    reason = REASON_BY_OUTCOME.get(rank.outcome, "exit")
    detail = run_summary.describe_failure(run, rank)
    if rank.strays and not rank.exceptions:
        detail += f", after {run_summary.describe_error(rank.strays[0])}"
        detail += near_misses.explain_unmet_keys(rank.strays, symptoms)
        return RunJudgement.failure(reason, detail)

    detail += near_misses.explain_unmet_keys(rank.exceptions, symptoms)
    if run.failures:
        detail += near_misses.explain_wait_for_failed_rank(run, symptoms)
    else:
        detail += ", with a status that is not among `exits`"

    if _raised_import_error(rank):
        return RunJudgement.failure("import", detail)
    if rank.outcome in ("raised", "exited"):
        return RunJudgement.failure(reason, detail, Outcome(kind="error", text=run_summary.describe_ending(rank)))
    return RunJudgement.failure(reason, detail)


def _judge_normal_end(run: Run, symptoms: Sequence[Symptom], rules: RunRules) -> RunJudgement:
    """Judge a run whose ranks all ended normally. It is clean if it gives what is expected, and nothing is in doubt."""
    blind = watchers.needed_among(rules.blind_watchers, symptoms)
    if blind:
        detail = f"the harness cannot watch {listed(blind)} on this Python, so the symptom may have gone unseen"
        return RunJudgement.failure("watcher", detail)

    checks: list[RunJudgement | None] = []
    for rank in run.ranks:
        for symptom in symptoms:
            at_statement = statements.at_statement(rank, symptom.statement)
            checks.append(_judge_statement(symptom, at_statement, symptoms, rules))
        checks.append(near_misses.check_for_near_miss(rank, symptoms))
    for expected in rules.expected:
        checks.append(_check_expected_result(expected, run))

    for check in checks:
        if check and check.result == "failed":
            return check

    outcome = weakest_outcome([check.outcome for check in checks if check and check.outcome])
    if not rules.checks_whole_report:
        text = outcome.text if outcome else "no error"
        outcome = Outcome(kind="unchecked", text=text)
    return RunJudgement("clean", outcome=outcome)


def weakest_outcome(outcomes: Sequence[Outcome]) -> Outcome | None:
    """Return the outcome that is the weakest evidence of a fix: the first that is not known to be right, if any."""
    for outcome in outcomes:
        if outcome.kind != "right":
            return outcome
    return outcomes[0] if outcomes else None


def _judge_statement(symptom: Symptom, rank: Rank, symptoms: Sequence[Symptom], rules: RunRules) -> RunJudgement:
    """Judge what a symptom's statement did instead of showing it. `rank` is as it was after that statement."""
    of_this_statement = [other for other in symptoms if other.statement == symptom.statement]
    if _raised_right_error(rank, of_this_statement, rules):
        return RunJudgement("clean", outcome=Outcome(kind="right", text=run_summary.describe_ending(rank)))
    if rank.outcome == "raised" and not rules.runs_tests:
        return _judge_other_failure(Run(ending="failed", ranks=(rank,)), rank, of_this_statement)

    # Often only rank 0 prints the result.
    is_silent_worker = rank.rank != 0 and not rank.printed
    if not prints.names_a_value(symptom) or is_silent_worker:
        return RunJudgement("clean")
    outcome = prints.classify_output(symptom, rank)
    doubt = prints.why_not_clean(symptom, rank, outcome)
    if doubt:
        return RunJudgement.failure("output", doubt, outcome)
    return RunJudgement("clean", outcome=outcome)


def _check_expected_result(expected: Expected, run: Run) -> RunJudgement | None:
    """Fail a run in which no rank gives this expected result."""
    if any(statements.is_met(expected, rank) for rank in run.ranks):
        return None
    rank = statements.at_statement(run.ranks[0], expected.statement)
    actual = statements.describe_result(rank)
    wanted = expected.raises or output_matching.output_in_one_line(expected.prints or "no error")
    statement = one_line(expected.statement or "it", 80)
    detail = f"{statement} gave {actual or 'nothing'}, and {wanted} is expected"
    if rank.outcome == "raised":
        return RunJudgement.failure("output", detail, Outcome(kind="error", text=actual))
    return RunJudgement.failure("output", detail, Outcome(kind="value", text=actual))

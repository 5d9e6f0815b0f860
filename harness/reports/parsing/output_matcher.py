"""Compare what a step did with the output that the report shows and the output that it expects.

Only output that the report quotes is evidence. A description in prose is not, except of a hang or a crash.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.base.model.observation import ObservedError
from harness.judge.desync import LOST_CONNECTION
from harness.judge.message_matching import DIAGNOSTIC, is_reworded, normalised

from .command_output import shared_output
from .interpretation import Interpretation
from .outcomes import StatementOutcome
from .parsed import ParsedReport
from .reported_errors import ERROR_LINE, ReportedErrors
from .reported_output import ReportedOutput, expected_outputs, outputs_at, outputs_in_prose, parse_expectation
from .similarity import Similarity, agrees_in_details, best_similarity, cached_lines, contains_lines, similarity
from .steps import Step

WATCHDOG_TIMEOUT = re.compile(r"Watchdog caught collective operation timeout|NCCL (watchdog )?time ?out")
"""How NCCL ends a hang."""
MENTIONS_HANG = re.compile(
    r"(?i)\b(hangs?|hanging|deadlocks?|(infinite|endless) loop|KeyboardInterrupt|never (returns|ends|finishes)"
    rf"|{WATCHDOG_TIMEOUT.pattern})\b"
)
"""The words with which a report describes a hang."""
ACCIDENTAL_ERRORS = (
    "AttributeError",
    "IndexError",
    "NameError",
    "RecursionError",
    "UnboundLocalError",
    "ZeroDivisionError",
)
"""Errors that a package seldom raises on purpose. They do not satisfy a report that expects "an error"."""

# 0xC0000005 is how Windows reports a segmentation fault.
_SIGNAL_MENTIONS = {
    "SIGSEGV": "seg(mentation )?fault|0xC0000005",
    "SIGABRT": "abort|core dumped",
    "SIGBUS": "bus error",
}
_INTERPRETER_CRASH = re.compile(r"(?i)segmentation fault|SIGSEGV|0xC0000005|core dumped|bus error")
_MAX_BLOCKS_COMPARED = 40
_MAX_REPEATS = 20


@dataclass(frozen=True)
class OutputMatch:
    """The part of a step's outcome that the report shows too."""

    is_failure: bool
    """Whether that is wrong in itself: an error, a crash, a hang, a warning, or a tool's diagnostic."""
    error: ObservedError | None = None
    """The error or the warning that matches."""
    warnings: tuple[ObservedError, ...] = ()
    """The step's other warnings that the report shows."""
    lines: tuple[str, ...] = ()
    """The matching lines of a command's output."""
    is_exact: bool = False
    """Whether the report has the value letter for letter, so that nothing in it depends on the machine."""
    is_partial: bool = False
    """Whether the report shows more of that output, or a variant of it, which this run did not print."""


def errors_in(text: str) -> list[str]:
    """Return the lines of a text that end a traceback, each as "Class: message"."""
    matches = map(ERROR_LINE.fullmatch, cached_lines(text))
    return [match[1] for match in matches if match]


def _error_chains(parsed: ParsedReport) -> list[list[str]]:
    texts = []
    for passage in parsed.passages:
        if passage.label == "happened" and parsed.is_in_main_post(passage.block):
            texts.append(passage.text)
    for step in parsed.steps:
        if step.label == "happened" and parsed.is_in_main_post(step.block):
            texts.append(step.comment)
    return [chain for chain in map(errors_in, texts) if chain]


def _expected_by_flag(instead_of: str) -> ReportedOutput:
    """Interpret --instead-of: a single word may be an error's class, and anything else is an output."""
    expectation = parse_expectation(instead_of)
    if expectation and expectation.is_error and " " not in instead_of:
        return expectation
    return ReportedOutput(instead_of, "expected")


def _error_class_of(expected: ReportedOutput) -> str | None:
    """Return the class that an expected output names, without its module, or None if it names none.

    "" stands for any deliberate error, as in "it should raise an error".
    """
    if expected.is_error:
        return expected.text.rpartition(".")[2]
    last_line = "".join(cached_lines(expected.text)[-1:])
    dotted_name = last_line.partition(":")[0]
    return dotted_name.rpartition(".")[2] or None


class OutputMatcher:
    """Says whether an outcome is one that a report shows as having happened, or one that it expects.

    For a report that says "I get `5`, but it should be `4`", the outcome 5 matches and the outcome 4 is expected.
    `symptom` holds the user's flags, such as --raises. If there are any, they replace what the report shows.
    """

    def __init__(self, parsed: ParsedReport, symptom: Mapping[str, str | bool]) -> None:
        self._parsed = parsed
        self._symptom = {key: str(value) for key, value in symptom.items()}
        self._actual_passages = [passage for passage in parsed.passages if passage.label == "happened"]
        self._reported_errors = ReportedErrors(parsed)

        self.error_chains = _error_chains(parsed)
        """The exceptions that the main posts show, grouped by passage."""
        self.errors = [error for chain in self.error_chains for error in chain]
        """All of those exceptions, in one list."""
        self.expectations: list[ReportedOutput] = []
        """The expected outputs that belong to no particular statement."""
        self._outputs_in_prose: list[ReportedOutput] = []
        # A report may repeat a statement, so each code has a list of steps.
        self._outputs_by_code: dict[str, list[tuple[Step, list[ReportedOutput]]]] = {}
        if not symptom:
            self._read_reported_outputs()
        elif self._symptom.get("instead_of"):
            self.expectations.append(_expected_by_flag(self._symptom["instead_of"]))
        self.expected_lines = [line for expected in self.expectations for line in expected.line_by_line()]
        """Those expected outputs, line by line. A fix must give each of them."""

    def _read_reported_outputs(self) -> None:
        self._outputs_in_prose = outputs_in_prose(self._parsed)
        for step in self._parsed.steps:
            self._outputs_by_code.setdefault(step.code, []).append((step, outputs_at(step)))
        for expected in expected_outputs(self._parsed):
            # "`f()` should return `6`" belongs to a statement, if exactly one makes that call.
            callers = self._outputs_of_callers(expected.call)
            if len(callers) == 1:
                callers[0].append(expected)
            else:
                self.expectations.append(expected)

    def _outputs_of_callers(self, call: str) -> list[list[ReportedOutput]]:
        """Return the list of outputs of each statement that is this call, or prints it."""
        if not call:
            return []
        entries = [*self._outputs_by_code.get(call, []), *self._outputs_by_code.get(f"print({call})", [])]
        return [outputs for step, outputs in entries if step.kind == "typed"]

    # What the report shows.

    def _actual_blocks(self) -> list[str]:
        return [passage.text for passage in self._actual_passages if passage.block.is_fenced]

    @property
    def crash(self) -> str | None:
        """The words with which a main post says that the interpreter crashed."""
        match = _INTERPRETER_CRASH.search(self._parsed.main_text)
        return match[0] if match else None

    @property
    def shows_a_failure(self) -> bool:
        """Whether the report shows an error, a warning or a tool's diagnostic, or mentions a crash or a hang."""
        if self.errors or self.crash or MENTIONS_HANG.search(self._parsed.main_text):
            return True
        return any(DIAGNOSTIC.search(line) for text in self._actual_blocks() for line in cached_lines(text))

    def reported_outputs(self, step: Step) -> list[ReportedOutput]:
        """Return the outputs that the report gives at a statement, and the correct ones where it repeats that code."""
        reported = []
        for same_code, outputs in self._outputs_by_code.get(step.code, [])[:_MAX_REPEATS]:
            reported += [output for output in outputs if output.is_correct or same_code == step]
        return reported

    def _correct_outputs_at(self, step: Step) -> list[ReportedOutput]:
        return [output for output in self.reported_outputs(step) if output.is_correct]

    # Errors and warnings.

    def _shows_error(self, error: ObservedError) -> bool:
        if self._symptom:
            wanted_class = self._symptom.get("raises") or self._symptom.get("warns", "")
            wanted_message = self._symptom.get("message", "")
            return error.name == wanted_class.rpartition(".")[2] and wanted_message in error.message
        return self._reported_errors.includes(error)

    def _shown_warnings(self, outcome: StatementOutcome) -> tuple[ObservedError, ...]:
        return tuple(dict.fromkeys(filter(self._shows_error, outcome.warnings)))

    def _match_error(self, outcome: StatementOutcome) -> OutputMatch | None:
        assert outcome.error
        # These come from the probe on every release, so they show nothing about the package.
        is_undefined_in_probe = outcome.error.name == "NameError" and outcome.raised_by != "package"
        is_raised_by_probe = outcome.raised_by == "check" and outcome.error.name != "AssertionError"
        if not self._symptom and (is_undefined_in_probe or is_raised_by_probe):
            return None
        candidates = outcome.errors
        if self.errors:
            # An exception group's line is the same whatever is inside. It counts only if the report shows no more.
            candidates = candidates[candidates.index(outcome.error) :]
        for error in candidates:
            if self._shows_error(error):
                return OutputMatch(is_failure=True, error=error, warnings=self._shown_warnings(outcome))
        return None

    # Values.

    def _similarity_to_flags(self, outcome: StatementOutcome) -> Similarity:
        wanted = cached_lines(self._symptom.get("prints") or self._symptom.get("output", ""))
        # --prints names whole lines, and --output any part of the text.
        has_part = "output" in self._symptom and "\n".join(wanted) in "\n".join(outcome.lines)
        if has_part or contains_lines(outcome.lines, wanted):
            return Similarity.EXACT
        return Similarity.NONE

    def _similarity_to_actual(self, step: Step, outcome: StatementOutcome) -> Similarity:
        """Say how well a value matches what the report says happened: at the statement, in prose, or in a block."""
        if self._symptom:
            return self._similarity_to_flags(outcome)
        texts_at_step = [output.text for output in self.reported_outputs(step) if not output.is_correct]
        at_step = best_similarity(texts_at_step, outcome, at_statement=True)
        if at_step:
            return at_step
        only_echoes_its_code = normalised(outcome.text) == normalised(step.code)
        if step.result or outcome.text == "None" or only_echoes_its_code:
            return Similarity.NONE
        in_prose = best_similarity((output.text for output in self._outputs_in_prose), outcome, at_statement=True)
        if in_prose:
            return in_prose
        # A short value may appear in prose by coincidence.
        texts = (passage.text for passage in self._actual_passages if passage.block.is_fenced or outcome.is_distinctive)
        return best_similarity(texts, outcome, at_statement=False)

    def _similarity_to_expected(
        self, outcome: StatementOutcome, *, at_step: Sequence[ReportedOutput], elsewhere: Sequence[ReportedOutput]
    ) -> Similarity:
        if self._symptom:
            if contains_lines(outcome.lines, cached_lines(self._symptom.get("instead_of", ""))):
                return Similarity.NAMED_BY_USER
            return Similarity.NONE

        def best_of(outputs: Sequence[ReportedOutput], *, at_statement: bool) -> Similarity:
            values = (output.text for output in outputs if not output.is_error)
            agreeing = (value for value in values if agrees_in_details(expected=value, actual=outcome.text))
            return best_similarity(agreeing, outcome, at_statement=at_statement)

        return max(best_of(at_step, at_statement=True), best_of(elsewhere, at_statement=False))

    def _shows_a_variant(self, outcome: StatementOutcome) -> bool:
        """Say whether a main post also shows a variant of this output, as for "before" and "after".

        Only one of the two is then the bug.
        """
        if not outcome.is_distinctive:
            return False
        fenced = [passage for passage in self._actual_passages if passage.block.is_fenced]
        texts = [passage.text for passage in fenced if self._parsed.is_in_main_post(passage.block)]
        for text in texts[:_MAX_BLOCKS_COMPARED]:
            if similarity(text, outcome, at_statement=False):
                continue
            if len(cached_lines(text)) == len(outcome.lines) and is_reworded(text, outcome.text):
                return True
        return False

    def _match_command_output(self, interpretation: Interpretation, outcome: StatementOutcome) -> OutputMatch | None:
        shared = shared_output(
            outcome.lines,
            reported_blocks=self._actual_blocks(),
            prose=self._parsed.main_prose,
            input_files=interpretation.files.values(),
        )
        if not shared:
            return None
        return OutputMatch(is_failure=shared.has_diagnostic, lines=shared.lines, is_partial=not shared.covers_a_block)

    def _mentions(self, pattern: str | re.Pattern[str]) -> bool:
        """Say whether the main posts match a pattern. Their words do not count if the user named the symptom."""
        return not self._symptom and bool(re.search(pattern, self._parsed.main_text))

    def _match_value(self, interpretation: Interpretation, step: Step, outcome: StatementOutcome) -> OutputMatch | None:
        to_actual = Similarity.NONE if outcome.fails_on_purpose else self._similarity_to_actual(step, outcome)
        # If the report shows both a warning and the value, the warning is the bug only if the report mentions it.
        warnings = self._shown_warnings(outcome)
        if warnings and (not to_actual or warnings[0].where == "stdout" or self._mentions(r"\b[Ww]arn")):
            return OutputMatch(is_failure=True, error=warnings[0], warnings=warnings[1:])
        if interpretation.is_shell and not self._symptom:
            return self._match_command_output(interpretation, outcome)
        if not to_actual:
            return None
        to_expected = self._similarity_to_expected(
            outcome, at_step=self._correct_outputs_at(step), elsewhere=self.expectations
        )
        if to_expected > to_actual:
            return None
        is_partial = not step.result and self._shows_a_variant(outcome)
        return OutputMatch(is_failure=False, is_exact=to_actual == Similarity.EXACT, is_partial=is_partial)

    def match(self, interpretation: Interpretation, position: int, outcome: StatementOutcome) -> OutputMatch | None:
        """Return the part of a step's outcome that the report shows as having happened, if any."""
        if outcome.error:
            return self._match_error(outcome)
        if outcome.kind == "hang":
            is_reported = outcome.raised_by == "package" and self._mentions(MENTIONS_HANG)
            is_reported |= outcome.is_abandoned_wait and self._mentions(LOST_CONNECTION)
        elif outcome.kind == "signal":
            signal = outcome.text
            is_reported = self._mentions(f"(?i){signal}|{_SIGNAL_MENTIONS.get(signal, signal)}")
        else:
            return self._match_value(interpretation, interpretation.steps[position], outcome)
        return OutputMatch(is_failure=True) if is_reported else None

    # Expected outputs.

    def _is_expected_error(self, outcome: StatementOutcome, expected: Sequence[ReportedOutput]) -> bool:
        assert outcome.error
        classes = {error.name for error in outcome.errors}
        if outcome.raised_by == "package" and outcome.error.name not in ACCIDENTAL_ERRORS:
            classes.add("")
        # The error that the report shows as the bug is never the expected one.
        return any(_error_class_of(output) in classes for output in expected) and not self._match_error(outcome)

    def _satisfies(
        self,
        interpretation: Interpretation,
        position: int,
        outcome: StatementOutcome,
        *,
        at_step: Sequence[ReportedOutput],
        elsewhere: Sequence[ReportedOutput],
    ) -> bool:
        """Say whether an outcome gives one of these expected outputs."""
        expected = [*at_step, *elsewhere]
        if outcome.error:
            return self._is_expected_error(outcome, expected)
        if interpretation.is_shell and not self._symptom:
            printed = set(outcome.lines)
            return any(printed.issuperset(cached_lines(output.text)) for output in expected if not output.is_error)
        if outcome.kind != "value":
            return False
        to_expected = self._similarity_to_expected(outcome, at_step=at_step, elsewhere=elsewhere)
        return to_expected > self._similarity_to_actual(interpretation.steps[position], outcome)

    def is_expected(self, interpretation: Interpretation, position: int, outcome: StatementOutcome) -> bool:
        """Say whether the report gives a step's outcome as the correct one."""
        at_step = self._correct_outputs_at(interpretation.steps[position])
        return self._satisfies(interpretation, position, outcome, at_step=at_step, elsewhere=self.expectations)

    def expected_lines_met(
        self, interpretation: Interpretation, position: int, outcome: StatementOutcome
    ) -> frozenset[int]:
        """Return the indexes of the expected lines that a step's outcome gives."""
        met: set[int] = set()
        end = 0
        for expected in self.expectations:
            start = end
            end += len(expected.line_by_line())
            if not self._satisfies(interpretation, position, outcome, at_step=[], elsewhere=[expected]):
                continue
            lines = cached_lines(expected.text)
            gives_a_part = (
                not outcome.error and len(outcome.lines) < len(lines) and contains_lines(lines, outcome.lines)
            )
            for index in range(start, end):
                if not gives_a_part or normalised(self.expected_lines[index].text) in outcome.lines:
                    met.add(index)
        return frozenset(met)

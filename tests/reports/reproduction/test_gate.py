"""Each `line` is a row: its outcomes on the releases 1.0, 1.1 and so on, and what the report says about it."""

import random
from dataclasses import replace

import pytest
from support.tables import BOOM, claim, conclusion, line

from harness.base.model.state import State
from harness.reports.reproduction.conclusion import Reason

OTHER = "KeyError: 'colour'"
REWORDED = "ValueError: that size is far too large"
FAILS = "AssertionError: no"
WARNS = "5 + FutureWarning: the mode will change"


def case(name, answer, *lines, **more):
    return pytest.param(answer, lines, more, id=name)


@pytest.mark.parametrize(
    ("answer", "lines", "more"),
    [
        case("an error goes", "fixed in 1.2", line(BOOM, BOOM, "1", "1", pasted=BOOM)),
        case("a crash goes", "fixed in 1.1", line("SIGSEGV", "1", pasted="SIGSEGV")),
        case("a hang goes", "fixed in 1.1", line("hang", "1", pasted="hang"), is_about_time=True),
        case("a warning goes", "fixed in 1.1", line(WARNS, "5", pasted=WARNS)),
        case("the expected value comes", "fixed in 1.1", line("5", "6", pasted="5", wished="6")),
        case("a loose expected value comes", "fixed in 1.1", line("1", "1"), line("5", "6"), wish="6"),
        case("an error was expected", "fixed in 1.1", line("0", BOOM, wished="ValueError")),
        case("a check passes", "fixed in 1.1", line(FAILS, "None")),
        case("the good value is back", "fixed in 1.2", line("4", "5", "4", pasted="5"), start=1, before=0),
        case("past a half fix", "fixed in 1.2", line(BOOM, "None", "6", pasted=BOOM), wish="6"),
        case("past a rewording", "fixed in 1.2", line(BOOM, REWORDED, "1", pasted=BOOM)),
        case(
            "the last of two errors",
            "fixed in 1.2",
            line(BOOM, "1", "1", pasted=BOOM),
            line(OTHER, OTHER, "1", pasted=OTHER),
        ),
        case("a release in doubt", "fixed by 1.2", line(BOOM, "lacks a name", "1", pasted=BOOM)),
        case("a release that cannot be installed", "fixed by 1.2", line(BOOM, BOOM, "1", pasted=BOOM), absent=[1]),
        case("an expected value is missing", "changed in 1.1", line(BOOM, "None", pasted=BOOM), wish="6"),
        case("another row's is missing", "changed in 1.1", line(BOOM, "1", pasted=BOOM), line("5", "5", wished="6")),
        case("only the warning went", "changed in 1.1", line(WARNS, "5", pasted=WARNS), wish="6"),
        case("an older wrong value", "changed in 1.2", line("4", "5", "4", pasted="5", wished="6"), start=1, before=0),
        case("one of two errors", "changed in 1.1", line(BOOM, "1", pasted=BOOM), line(OTHER, OTHER, pasted=OTHER)),
        case("another error for the pasted one", "changed in 1.1", line(BOOM, OTHER, pasted=BOOM)),
        case("the message is the point", "changed in 1.1", line(BOOM, REWORDED, pasted=BOOM), is_about_wording=True),
        case("no value is expected", "changed in 1.1", line("5", "7", pasted="5")),
        case("nothing is pasted", "changed in 1.2", line("5", "5", "7")),
        case("an error for contrast", "changed in 1.1", line("0", BOOM, pasted="0"), line(BOOM, BOOM, pasted=BOOM)),
        case(
            "a field that the report names", "changed in 1.1", line("T(a)", "T(a, rows=0)"), words=frozenset({"rows"})
        ),
        case(
            "a dependency's change is passed",
            "changed in 1.2",
            line("1", "2", "2"),
            line("5", "5", "7"),
            ignored_rows={0},
        ),
        case("an error stays", "open", line(BOOM, BOOM, pasted=BOOM)),
        case("an error is reworded", "open", line(BOOM, REWORDED, pasted=BOOM)),
        case("an error came back", "open, once fixed in 1.1", line(BOOM, "1", BOOM, pasted=BOOM)),
        case("an error gave way for a while", "open", line(BOOM, "None", BOOM, pasted=BOOM), wish="6"),
        case("a value is not as expected", "open", line("5", "5", pasted="5", wished="6", is_called_wrong=True)),
        case("a value is not the good one", "open", line("4", "5", "5", pasted="5"), start=1, before=0),
        case("a check passed before", "open", line("None", FAILS, FAILS), start=1, before=0),
        case("the newest lacks a name", "reproduced", line(BOOM, BOOM, "lacks a name", pasted=BOOM)),
        case("nothing says what is right", "unchanged", line("5", "5", pasted="5")),
        case(
            "the good release does it too",
            "contradicted",
            line(BOOM, BOOM, pasted=BOOM),
            start=1,
            before=0,
            is_before_good=True,
        ),
        case("seen on the release of the fix", "not-shown", line(BOOM, "1", "1", pasted=BOOM), last_seen=1),
        case("a check that no release passes", "not-shown", line(FAILS, FAILS)),
        case("a check gives way to another error", "reproduced", line("None", FAILS, OTHER), start=1, before=0),
        case("an error about another name", "changed in 1.1", line(OTHER, "KeyError: 'size'", pasted=OTHER)),
        case("a helper's error", "not-shown", line(BOOM, "1", pasted=BOOM, author="helper")),
        case("a missing file", "not-shown", line("lacks a file", "1")),
        case(
            "a missing file that was pasted", "not-shown", line("lacks a file", "lacks a file", pasted="lacks a file")
        ),
        case("the network goes missing", "not-shown", line("1", "lacks the network or a program")),
        case("one error for another", "not-shown", line(BOOM, OTHER)),
        case("a call becomes outdated", "not-shown", line("1", "TypeError: unexpected keyword")),
        case("its own version", "not-shown", line("{'v': '1.0'}", "{'v': '1.1'}")),
        case("a new field", "not-shown", line("T(a)", "T(a, rows=0)")),
        case("a NumPy scalar's type", "not-shown", line("[0.5]", "[np.float64(0.5)]")),
        case("a value, in a report of a hang", "not-shown", line("1", "2"), is_about_time=True),
        case("a value, in a report of an error", "not-shown", line("1", "2"), errors=frozenset({"KeyError"})),
        case("a slow run", "not-shown", line("hang", "1")),
        case("a value that is not stable", "not-shown", line("1", None)),
        case("what is right already", "not-shown", line("6", "7"), wish="6"),
        case(
            "a later statement changes", "not-shown", line(BOOM, BOOM, pasted=BOOM), line("1", "2"), errors=frozenset()
        ),
        case("a value beside a lasting error", "not-shown", line("1", "2", pasted="1"), line(BOOM, BOOM, pasted=BOOM)),
        case(
            "one of two values, years later",
            "not-shown",
            line("1", "1", "2", pasted="1"),
            line("3", "3", "3", pasted="4"),
            horizon=1,
        ),
        case("the only value, years later", "changed in 1.2", line("1", "1", "2", pasted="1"), horizon=1),
        case("a warning of another class", "reproduced", line(WARNS, WARNS.replace("Future", "User"), pasted=WARNS)),
        case("a pasted value, in a report of slowness", "not-shown", line("1", "2", pasted="1"), is_about_time=True),
        case(
            "a time that was pasted",
            "changed in 1.1",
            line("2021-03-01 00:00", "2021-02-28 00:00", pasted="2021-03-01 00:00"),
        ),
        case("a time that nobody pasted", "not-shown", line("2021-03-01 00:00", "2021-02-28 00:00")),
        case("the report goes on", "not-shown", line(BOOM, BOOM, pasted=BOOM), line("1", "1", pasted="2")),
        case("prose, years later", "not-shown", line("1", "1", "1", "2", is_typed=False), horizon=2),
    ],
)
def test_what_a_table_allows(answer, lines, more):
    assert claim(*lines, **more) == answer


def test_the_failure_that_lasts_longest_comes_first():
    assert conclusion(line(BOOM, "1", "1", pasted=BOOM), line(OTHER, OTHER, "1", pasted=OTHER)).failures == (1, 0)


def test_a_change_of_one_failure_is_watched_with_the_failure_that_outlasts_it():
    assert conclusion(line(BOOM, "1", pasted=BOOM), line(OTHER, OTHER, pasted=OTHER)).failures == (0, 1)


@pytest.mark.parametrize(
    ("reason", "lines", "more"),
    [
        (Reason.FAILURE_REMAINS, [line(BOOM, "1", pasted=BOOM), line(OTHER, OTHER, pasted=OTHER)], {}),
        (Reason.EXPECTATION_UNMET, [line(BOOM, "None", pasted=BOOM)], {"wish": "6"}),
        (Reason.EXPECTATION_UNMET, [line(BOOM, "1", pasted=BOOM), line(*["lacks a file"] * 2, wished="6")], {}),
        (Reason.CHECK_FAILS, [line(BOOM, "1", pasted=BOOM), line("lacks a name", FAILS)], {}),
        (Reason.ERROR_NEVER_SHOWN, [line(BOOM, "1", pasted=BOOM)], {"errors_not_shown": (OTHER,)}),
        (Reason.ERROR_MAY_BE_RIGHT, [line("0", "0", pasted="0"), line(BOOM, "0", pasted=BOOM, may_be_right=True)], {}),
        (Reason.NOTHING_KNOWN_WRONG, [line("5", "7", pasted="5")], {}),
        (Reason.RESULT_NOT_KNOWN_RIGHT, [line("5", "7", pasted="5", is_called_wrong=True)], {}),
    ],
)
def test_a_change_that_is_no_fix_says_why(reason, lines, more):
    concluded = conclusion(*lines, **more)
    assert (concluded.state, concluded.reason) == (State.CHANGED, reason)


@pytest.mark.parametrize(
    ("outcomes", "answer"),
    [
        ((BOOM, BOOM, "6"), "fixed in 1.2"),
        ((BOOM, "None", "6"), "fixed in 1.2"),
        ((BOOM, "None", "None"), "changed in 1.1"),
        ((BOOM, BOOM, BOOM), "open"),
        ((BOOM, "6", BOOM), "open, once fixed in 1.1"),
        ((BOOM, BOOM, "lacks a name"), "reproduced"),
        (("6", "6", "6"), "not-shown"),
    ],
)
def test_the_examples_in_the_gates_docstring(outcomes, answer):
    assert claim(line(*outcomes, pasted=BOOM, wished="6")) == answer


def test_a_fix_among_a_hundred_releases_takes_few_runs():
    asked = []
    assert claim(line(*[BOOM] * 61, *["1"] * 39, pasted=BOOM), asked=asked) == "fixed in 1.61"
    assert len(asked) <= 12


def test_what_stays_takes_only_the_start_the_newest_and_the_next_two_minor_releases():
    asked = []
    conclusion(line(*[BOOM] * 100, pasted=BOOM), asked=asked)
    assert asked == [0, 99, 1, 2]


OUTCOMES = ["5", "6", "None", "T(a)", BOOM, OTHER, FAILS, WARNS, "hang", "lacks a file", "lacks a name", None]
OTHER_WORDS = {BOOM: REWORDED, WARNS: "5 + FutureWarning: the mode will soon change", "T(a)": "T(a, rows=0)"}


def random_outcomes(chance, size):
    """An outcome for each release. It mostly stays as it was."""
    outcomes = [chance.choice(OUTCOMES[:-1])]
    while len(outcomes) < size:
        if chance.random() < 0.3:
            outcomes.append(chance.choice(OUTCOMES))
        else:
            outcomes.append(outcomes[-1])
    return outcomes


def random_line(chance, outcomes, start):
    at_start = outcomes[start] or ""
    return line(
        *outcomes,
        pasted=chance.choice(["", at_start, at_start, "9"]),
        wished=chance.choice(["", "", "", "6"]),
        author=chance.choice(["reporter", "reporter", "witness", "helper"]),
        is_called_wrong=chance.random() < 0.2,
        is_typed=chance.random() < 0.8,
    )


def any_table(chance):
    """Return the lines of a random table, and the other arguments of `claim`."""
    size = chance.randint(1, 9)
    outcomes_by_row = [random_outcomes(chance, size) for _ in range(chance.randint(1, 3))]
    start = chance.choice([0, 0, min(1, size - 1)])
    more = {"start": start, "wish": chance.choice(["", "", "6", "ValueError"]), "is_about_time": chance.random() < 0.1}
    if start:
        more |= {"before": 0, "is_before_good": chance.random() < 0.5}
    if chance.random() < 0.2:
        more["last_seen"] = chance.randrange(size)
    more["absent"] = [number for number in range(start + 1, size) if chance.random() < 0.1]
    return [random_line(chance, outcomes, start) for outcomes in outcomes_by_row], more


def with_a_harmless_statement(chance, lines, more):
    """It gives one value throughout, or prints its own version, or gains a field, or lacks a file."""
    numbers = range(len(lines[0].outcomes))
    turn = chance.randrange(1, 9)

    def changing(old, new):
        return [old if number < turn else new for number in numbers]

    outcomes = chance.choice(
        [
            ["'ok'" for _ in numbers],
            [f"version 1.{number}" for number in numbers],
            changing("U(b)", "U(b, size=1)"),
            changing("lacks a file", OTHER),
        ]
    )
    pasted = ""
    if outcomes[0] != "lacks a file":
        pasted = chance.choice(["", outcomes[more["start"]]])
    position = chance.randint(0, len(lines))
    return [*lines[:position], line(*outcomes, pasted=pasted), *lines[position:]]


def with_a_workaround(chance, lines, more):
    """The reporter's gives the expected value on every release. A helper's may do anything."""
    size = len(lines[0].outcomes)
    outcomes = [chance.choice(OUTCOMES[:-1]) for _ in range(size)]
    helpers = line(*outcomes, pasted=outcomes[more["start"]], wished="6", author="helper", is_called_wrong=True)
    return [*lines, chance.choice([helpers, line(*["6"] * size, wished="6")])]


def with_a_rewording(chance, lines, more):
    """From some release on, every message is in other words."""
    turn = chance.randint(more["start"] + 1, 9)
    reworded_lines = []
    for row in lines:
        reworded = [OTHER_WORDS.get(text, text) for text in row.outcomes[turn:]]
        reworded_lines.append(replace(row, outcomes=(*row.outcomes[:turn], *reworded)))
    return reworded_lines


@pytest.mark.parametrize("addition", [with_a_harmless_statement, with_a_workaround, with_a_rewording])
def test_what_is_harmless_never_creates_or_moves_a_claim(addition):
    chance = random.Random(addition.__name__)
    no_claim = ("not-shown", "unchanged", "contradicted")
    states_seen = set()
    for _ in range(1500):
        lines, more = any_table(chance)
        before = claim(*lines, **more)
        after = claim(*addition(chance, lines, more), **more)
        assert after == before or (after in no_claim and before in no_claim), (lines, more)
        states_seen.add(before.split()[0])
    assert states_seen >= {"fixed", "changed", "open", "reproduced", "unchanged", "not-shown"}

"""A bug is called fixed only if the whole report is, whichever command finds the release. No engine is needed."""

import random
import re
import shutil
from pathlib import Path

import pytest

import harness
from harness.base.model.state import State
from harness.commands.try_it import try_it
from harness.judge.claims import claims
from harness.pipeline.session import Session
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.report import report_from_text
from harness.reports.reproduction.context import open_context

TRACEBACK = 'Traceback (most recent call last):\n  File "<stdin>", line 1, in <module>\n'
BOOM = "raise ValueError('the size is too large')"
SIZE = "raise KeyError('size')"
PASTED = {BOOM: TRACEBACK + "ValueError: the size is too large", SIZE: TRACEBACK + "KeyError: 'size'"}


def package(**bodies):
    """Return a module with a function of each name. Its body is a statement, or the value that it returns."""
    functions = []
    for name, body in bodies.items():
        if not body.startswith(("raise", "import")):
            body = f"return {body}"
        functions.append(f"def {name}(*given): {body}\n")
    return "".join(functions)


def session(text, prose="", title="A bug in widget 1.0"):
    return f"# {title}\n\n```pycon\n>>> import widget\n{text}\n```\n\n{prose}\n"


def tried(double, text, **flags):
    return try_it(str(double.write("issue.md", text)), Flags(**flags), double.options(runs=1))


def claim_of(record):
    return claims(record).state, record.fixed_in or record.changed_in


def rechecked(double):
    (result,) = harness.recheck(["issue"], double.options(runs=1))
    assert not result.error
    return claim_of(result.record)


TWO_ERRORS = session(f">>> widget.f()\n{PASTED[BOOM]}\n>>> widget.g()\n{PASTED[SIZE]}")
START = package(f=BOOM, g="5")


@pytest.mark.parametrize(
    ("text", "old", "half", "whole"),
    [
        (TWO_ERRORS, package(f=BOOM, g=SIZE), package(f="1", g=SIZE), package(f="1", g="2")),
        (TWO_ERRORS, package(f=BOOM, g=SIZE), package(f=BOOM, g="2"), package(f="1", g="2")),
        (TWO_ERRORS, package(f=BOOM, g=SIZE), package(f="1 / 0", g="2"), package(f="1", g="2")),
        (
            session(f">>> widget.f()\n{PASTED[BOOM]}\n>>> widget.g()  # expected 6\n5"),
            *(START, package(f="1", g="5"), package(f="1", g="6")),
        ),
        (
            session(f">>> size = widget.f()\n{PASTED[BOOM]}\n>>> assert size == 6"),
            *(START, package(f="7"), package(f="6")),
        ),
        (
            session(f">>> size = widget.f()\n{PASTED[BOOM]}\n>>> size + 1", "Expected: `7`"),
            *(START, package(f="1"), package(f="6")),
        ),
        (
            session(
                f">>> widget.f()\n{PASTED[BOOM]}\n>>> widget.g()\n{PASTED[SIZE]}", "Expected: `6`\n\nExpected: `7`"
            ),
            *(package(f=BOOM, g=SIZE), package(f="6", g="None"), package(f="6", g="7")),
        ),
        (
            session(f">>> widget.f()  # should raise TypeError\n{PASTED[BOOM]}"),
            *(START, package(f="None"), package(f="raise TypeError('give a size')")),
        ),
        (
            session(f">>> widget.f()\n{PASTED[BOOM]}\n>>> widget.mode = 2\n>>> widget.f()\n{PASTED[BOOM]}"),
            START,
            f"mode = 1\ndef f():\n    if mode == 2: {BOOM}",
            package(f="1"),
        ),
    ],
    ids=[
        *("the first of two errors", "the second of two errors", "one error becomes another", "a wrong value stays"),
        *("an assertion fails", "a value at no statement", "one of two such values", "an error is expected"),
        "one statement twice",
    ],
)
def test_a_release_that_fixes_a_part_is_a_change_and_only_the_whole_is_the_fix(double, text, old, half, whole):
    double.releases({"1.0": old})
    assert claim_of(tried(double, text).record) == (State.OPEN, None)
    double.releases({"1.1": half})
    assert rechecked(double) == (State.CHANGED, "1.1")
    double.releases({"1.2": whole})
    assert rechecked(double)[0] is State.FIXED
    assert harness.read_record("issue").spans[-1].fixed_in in ("1.2", None)


def test_an_expected_value_counts_and_not_the_one_that_an_earlier_release_gave(double):
    double.releases({"0.9": package(f="4"), "1.0": package(f="5")})
    tried(double, session(">>> widget.f()  # expected 6\n5", "It was fine in widget 0.9."))
    double.releases({"1.1": package(f="4")})
    assert rechecked(double) == (State.CHANGED, "1.1")


@pytest.mark.parametrize("is_there_at_first", [True, False])
def test_a_pasted_error_that_no_run_shows_keeps_the_other_from_being_the_fix(double, is_there_at_first):
    double.releases({"1.0": package(f="open('rows.csv')", g=SIZE)})
    later = {"1.1": package(f="open('rows.csv')", g="1")}
    if is_there_at_first:
        double.releases(later)
    answer = claim_of(tried(double, TWO_ERRORS).record)
    if not is_there_at_first:
        double.releases(later)
        answer = rechecked(double)
    assert answer == (State.CHANGED, "1.1")
    assert "ValueError" in harness.read_record("issue").about.unchecked[0]


@pytest.mark.parametrize(
    ("old", "new", "pasted"),
    [
        (BOOM, "raise ValueError('that size is far too large')", PASTED[BOOM]),
        (
            "import warnings; warnings.warn('the mode will change')",
            "import warnings; warnings.warn('the mode will soon change')",
            "a.py:1: UserWarning: the mode will change",
        ),
    ],
    ids=["an error", "a warning"],
)
def test_a_later_failure_in_other_words_is_still_the_bug(double, old, new, pasted):
    double.releases({"1.0": package(f=old)})
    tried(double, session(f">>> widget.f()\n{pasted}"))
    double.releases({"1.1": package(f=new)})
    assert rechecked(double) == (State.OPEN, None)


@pytest.mark.parametrize(
    ("title", "prose"),
    [
        ("A bug in widget 1.0", "`f` takes a negative size, unlike `g`."),
        ("A bug in widget 1.0", "The second call correctly raises, and the first does nothing of the kind."),
        ("f takes a negative size in widget 1.0", ""),
        ("Missing error for a negative size in widget 1.0", ""),
        ("widget 1.0 does not fail on a negative size", ""),
        ("Negative sizes in widget 1.0", "The second is right to complain."),
        ("widget 1.0 silently takes a negative size", ""),
    ],
)
def test_an_error_that_is_shown_for_contrast_is_neither_open_nor_fixed(double, title, prose):
    text = session(f">>> widget.f(-1)\n0\n>>> widget.g(-1)\n{PASTED[BOOM]}", prose, title)
    double.releases({"1.0": package(f="0", g=BOOM)})
    assert claim_of(tried(double, text).record) == (State.NOT_SHOWN, None)
    double.releases({"1.1": package(f="0", g="0")})
    result = tried(double, text)
    assert (claim_of(result.record), result.record.cells) == ((State.CHANGED, "1.1"), ())


def test_an_error_that_the_title_complains_of_is_the_bug_whatever_it_is_set_against(double):
    double.releases({"1.0": package(f="0", g=BOOM), "1.1": package(f="0", g="0")})
    text = session(f">>> widget.f(-1)\n0\n>>> widget.g(-1)\n{PASTED[BOOM]}", "Unlike `f`.", "g fails in widget 1.0")
    assert claim_of(tried(double, text).record) == (State.FIXED, "1.1")


@pytest.mark.parametrize(
    ("prose", "state"),
    [
        ("I should add that I am new to Python.", State.NOT_SHOWN),
        ("This should be easy to fix, and you should have a look at the docs.", State.NOT_SHOWN),
        ("The result should be larger.", State.OPEN),
        ("### Expected behaviour\n\nA larger number.", State.OPEN),
    ],
)
def test_only_a_should_about_the_result_calls_it_wrong(double, prose, state):
    double.releases({"1.0": package(f="5"), "1.1": package(f="5")})
    assert claims(tried(double, session(">>> widget.f()\n5", prose)).record).state is state


# The ways in which a statement can go, from release to release. It stays at each step for a while.
COURSES = [
    [BOOM, "6"],
    [BOOM, "raise ValueError('that size is far too large')", "6"],
    [BOOM, "None", "6"],
    [SIZE, BOOM, "6"],
    [SIZE, "1"],
    ["5", "6"],
    ["5", "7", "6"],
    ["5", SIZE],
]


def any_report(chance):
    """Return a report on release 1.0, and the code of each release."""
    courses = {name: list(chance.choice(COURSES)) for name in "fgh"[: chance.randint(1, 3)]}
    lines = []
    for name, (first, *_) in courses.items():
        lines += [f">>> widget.{name}()" + chance.choice(["", "  # expected 6"]), PASTED.get(first, first)]
    history = []
    for _ in range(chance.randint(3, 4)):
        history.append(package(**{name: course[0] for name, course in courses.items()}))
        for course in courses.values():
            if len(course) > 1 and chance.random() < 0.6:
                course.pop(0)
    return session("\n".join(lines), chance.choice(["", "", "", "Expected: `6`"])), history


def triaged(double, github):
    (row,) = harness.triage(github.address, double.options(runs=1), forward=True).rows
    assert row.state is not State.TROUBLE, row.said
    return row.state, row.fixed_in or row.changed_in


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.slow
def test_answering_at_once_gives_what_answering_release_by_release_does(double, github, seed):
    text, history = any_report(random.Random(seed))
    github.open(text.partition("\n")[2], "A bug in widget 1.0")
    double.releases({"1.0": history[0]})
    has_recipe = tried(double, text, forward=True).recipe
    triaged(double, github)
    for number, code in enumerate(history[1:], 1):
        double.releases({f"1.{number}": code})
        by_triage = triaged(double, github)
        by_recheck = rechecked(double) if has_recipe else None
    for folder in ("recipes", "results"):
        shutil.rmtree(Path(folder), ignore_errors=True)
    at_once = triaged(double, github)
    assert by_triage == at_once, (text, history)
    # A recipe does not hold a pasted value of which the report says nothing, so only a new look sees that change.
    if "()\n5" not in text:
        assert by_recheck == at_once, (text, history)
    assert by_recheck is None or by_recheck[0] is not State.FIXED or by_recheck == at_once, (text, history)


OLD = "{'level': 1, 'name': 'a * b'}"
NEW = "{'level': 1, 'name': 'a ? b'}"
CALL = "```python\nimport widget\nprint(widget.f())\n```\n\n"


@pytest.mark.parametrize("lead", ["Old output, then new output:", "Two of my machines give these:"])
def test_the_old_output_is_not_the_bug_on_a_release_that_has_it_back(double, lead):
    double.releases({"1.0": package(f=OLD), "1.1": package(f=NEW), "1.2": package(f=OLD)})
    text = f"# Odd names\n\n{CALL}{lead}\n\n```\n{OLD}\n```\n```\n{NEW}\n```\nThe output should be stable.\n"
    affected = {entry.version for entry in tried(double, text).record.cells if entry.has_sighting}
    assert affected <= {"1.1"}


def test_the_old_output_is_the_fix_of_what_broke_in_a_release(double):
    double.releases(
        {"1.0": package(f=OLD), "1.1": "raise ImportError", "1.1.1": package(f=NEW), "1.1.2": package(f=OLD)}
    )
    text = (
        f"# Odd names\n\nThis broke in 1.1.\n\n{CALL}Old output, then new output:\n\n```\n{OLD}\n```\n```\n{NEW}\n```\n"
    )
    assert claim_of(tried(double, text).record) == (State.FIXED, "1.1.2")


@pytest.mark.parametrize(
    "text",
    [
        f"{CALL}It prints 5, but it should print 6.",
        f"{CALL}I get `5` instead of `6`.",
        f"{CALL}The call returns 5. Expected: `6`",
        "```python\nimport widget\nwidget.f()\n# 5\n# expected: 6\n```",
        "```python\nimport widget\nwidget.f()\n\n# Output: 5\n```\nExpected: `6`",
        "```pycon\n>>> import widget\n>>> widget.f()\n# 5, should be 6\n```",
    ],
)
def test_a_value_in_prose_or_in_a_comment_below_the_call_is_read(double, text):
    double.releases({"1.0": package(f="5")})
    assert claim_of(tried(double, f"# A bug in widget 1.0\n\n{text}\n").record) == (State.OPEN, None)
    double.releases({"1.1": package(f="6")})
    assert rechecked(double) == (State.FIXED, "1.1")


def test_without_a_version_asserts_that_hold_the_wrong_value_give_a_change_and_no_open_bug(double):
    double.releases({"1.0": package(f="5"), "1.1": package(f="6"), "1.2": package(f="6")})
    result = tried(
        double, "# It is off by one\n\nThis passes:\n```python\nimport widget\nassert widget.f() == 5\n```\n"
    )
    assert (claim_of(result.record), result.record.cells) == ((State.CHANGED, "1.1"), ())
    assert "--raises" not in " ".join(result.notes)


@pytest.mark.parametrize("body", ["6", SIZE])
def test_no_command_is_offered_that_calls_the_bug_what_every_release_does(double, body):
    double.releases({"1.0": package(f=body), "1.1": package(f=body)})
    result = tried(double, f"# widget 1.0 is odd\n\n{CALL}")
    assert not re.search("--prints|--raises", " ".join(result.notes))


def test_one_release_is_not_said_to_show_that_nothing_changes(double):
    double.releases({"1.0": package(f="6")})
    notes = tried(double, f"# widget 1.0 is odd\n\n{CALL}").notes
    assert notes[0] == "The run on widget 1.0 showed no bug, so nothing is claimed."


def test_another_failure_of_the_newest_release_is_quoted(double):
    double.releases({"1.0": package(f=BOOM), "1.1": "import a_lost_module"})
    notes = tried(double, session(f">>> widget.f()\n{PASTED[BOOM]}")).notes
    assert "on widget 1.1 it gives `ModuleNotFoundError: No module named 'a_lost_module'`" in notes[0]


@pytest.mark.parametrize(("body", "pasted"), [(BOOM, PASTED[BOOM]), ("5", "5  # expected 6")], ids=["error", "value"])
def test_the_package_that_fails_is_the_subject_and_not_one_that_the_title_mentions(double, body, pasted):
    double.releases({"1.0": package(f=body)})
    double.index.publish("rulers", "1.0", package(size="3"))
    text = session(
        f">>> from rulers import size\n>>> widget.f(size())\n{pasted}", title="A size from rulers is refused"
    )
    assert tried(double, text).record.subject == "widget"


def test_a_package_that_only_the_traceback_names_is_the_subject(desk):
    desk.releases({"1.0": package(f=BOOM)})
    frames = 'Traceback (most recent call last):\n  File "/venv/site-packages/widget/__init__.py", line 1, in f\n'
    report = report_from_text(
        "issue", "issue.md", f"# It fails\n```python\nf(3)\n```\n```\n{frames}ValueError: no\n```\n"
    )
    with Session(desk.options()) as opened:
        assert open_context(report, Flags(), opened.releases).subject == "widget"


@pytest.mark.parametrize("title", ["It stays with a lock", "[widget] It stays", "The widget stays", "lock: it stays"])
def test_no_package_is_installed_for_a_word_in_prose(double, title):
    for name in ("with", "lock", "widget"):
        double.index.publish(name, "1.0", "")
    with pytest.raises(Declined, match="names no package"):
        tried(double, f"# {title}\n\n```python\nwith open('log', 'w') as log:\n    lock.acquire()\n```\n")


def test_explain_prints_the_table_and_the_rule(double):
    double.releases({"1.0": package(f=BOOM, g=SIZE), "1.1": package(f="1", g=SIZE)})
    printed = double.repro("try", double.write("issue.md", TWO_ERRORS), "--explain").stdout
    assert "  widget.g()\n" in printed
    assert "on 1.0, 1.1: KeyError: 'size'  (as pasted)" in printed
    assert printed.endswith("a reported failure is still there, or has become another failure.\n")


def warning(*texts, kind="UserWarning", then="return 1"):
    calls = "".join(f"    warnings.warn({text!r}, {kind})\n" for text in texts)
    return f"import warnings\ndef f():\n{calls}    {then}\n"


MODE = "the mode will change"
CACHE = "no cache folder was found"
TWO_PRINTS = (
    "# A bug in widget 1.0\n```python\nimport widget\nprint('first:', widget.f())\nprint('second:', widget.g())\n```\n"
)
THING = "class Thing:\n    def size(self): {}\ndef f(): return Thing()\n"
FURTHER_PARTS = {
    "half of an expected block": (
        f"{TWO_PRINTS}```\n{PASTED[BOOM]}\n```\nExpected output:\n```\nfirst: 6\nsecond: 2\n```\n",
        *(package(f=BOOM, g="1"), package(f="6", g="1"), package(f="6", g="2")),
    ),
    "the error moves to the next line": (
        f"# A bug in widget 1.0\n```python\nimport widget\nx = widget.f()\nx.size()\n```\n```\n{PASTED[BOOM]}\n```\n",
        *(package(f=BOOM), THING.format(BOOM), THING.format("return 1")),
    ),
    "the next line fails on the result": (
        f"# A bug in widget 1.0\n```python\nimport widget\nx = widget.f()\nx.size()\n```\n```\n{PASTED[BOOM]}\n```\n",
        *(package(f=BOOM), package(f="None"), THING.format("return 1")),
    ),
    "two warnings of one call": (
        session(f">>> widget.f()\na.py:1: UserWarning: {MODE}\na.py:2: UserWarning: {CACHE}"),
        *(warning(MODE, CACHE), warning(CACHE), warning()),
    ),
    "a warning and an error of one call": (
        session(f">>> widget.f()\na.py:1: UserWarning: {MODE}\n{PASTED[BOOM]}"),
        *(warning(MODE, then=BOOM), warning(MODE), warning()),
    ),
    "the error is only printed": (
        session(f">>> widget.f()\n{PASTED[BOOM]}"),
        *(package(f=BOOM), package(f="print('ValueError: the size is too large')"), package(f="1")),
    ),
    "two values in prose are swapped": (
        session(
            f">>> widget.f()\n{PASTED[BOOM]}\n>>> widget.g()\n{PASTED[SIZE]}",
            "`widget.f()` should return `6` and `widget.g()` should return `2`.",
        ),
        *(package(f=BOOM, g=SIZE), package(f="2", g="6"), package(f="6", g="2")),
    ),
}


@pytest.mark.parametrize("is_at_once", [True, False], ids=["at once", "by recheck"])
@pytest.mark.parametrize("case", FURTHER_PARTS)
def test_no_part_of_a_report_is_overlooked(double, case, is_at_once):
    text, old, half, whole = FURTHER_PARTS[case]

    def answer():
        return claim_of(tried(double, text).record) if is_at_once else rechecked(double)

    double.releases({"1.0": old})
    assert claim_of(tried(double, text).record) == (State.OPEN, None)
    double.releases({"1.1": half})
    assert answer() == (State.CHANGED, "1.1")
    double.releases({"1.2": whole})
    assert answer()[0] is State.FIXED


def test_a_warning_of_another_class_is_no_fix(double):
    double.releases({"1.0": warning(MODE)})
    tried(double, session(f">>> widget.f()\na.py:1: UserWarning: {MODE}"))
    double.releases({"1.1": warning(MODE, kind="FutureWarning")})
    assert rechecked(double) == (State.CHANGED, "1.1")


@pytest.mark.parametrize(
    "more",
    [
        f"From a file:\n```python\nwidget.g()\n```\n```\n{TRACEBACK}ValueError: header row is missing\n```\n",
        "And this result is wrong:\n```pycon\n>>> widget.h()\n5\n```\n",
    ],
    ids=["another error of the same class", "a value that the lead calls wrong"],
)
def test_a_second_failure_further_down_keeps_the_first_from_being_the_fix(double, more):
    rest = {"g": "open('rows.csv')", "h": "5"}
    double.releases({"1.0": package(f=BOOM, **rest), "1.1": package(f="1", **rest)})
    assert claim_of(tried(double, session(f">>> widget.f()\n{PASTED[BOOM]}", more)).record) == (State.CHANGED, "1.1")


@pytest.mark.parametrize(("author", "answer"), [("reporter", State.CHANGED), ("somebody else", State.FIXED)])
def test_what_the_reporter_expects_in_a_comment_counts(double, github, author, answer):
    double.releases({"1.0": package(f=BOOM), "1.1": package(f="None")})
    github.open(session(f">>> widget.f()\n{PASTED[BOOM]}"), "A bug in widget 1.0")
    github.issues[1]["user"] = {"login": "reporter"}
    github.add_comment(1, "To be clear, it should return `6`.", author=author)
    assert triaged(double, github) == (answer, "1.1")


@pytest.mark.parametrize(
    "prose",
    [
        "In widget 1.1 it prints 6, which is correct. It should print 6 on 1.0 too.",
        "With widget 1.1 I get 6. I expected the docs to mention that.",
        "widget 1.1 returns 6. The output should be documented somewhere.",
    ],
)
def test_a_value_that_nobody_objects_to_is_not_the_bug(double, prose):
    double.releases({"1.0": package(f="6"), "1.1": package(f="6")})
    assert claim_of(tried(double, f"# A question\n\n{CALL}{prose}\n").record) == (State.NOT_SHOWN, None)


def test_an_error_in_a_comment_of_the_code_is_looked_for_on_older_releases(double):
    double.releases({"1.0": package(f=SIZE), "1.1": package(f="1"), "1.2": package(f="1")})
    text = "# It fails\n```python\nimport widget\nwidget.f()\n# KeyError: 'size'\n```\n"
    assert claim_of(tried(double, text).record) == (State.FIXED, "1.1")


def test_a_report_of_a_crash_is_not_called_unchanged_for_a_value_beside_it(double):
    double.releases({"1.0": package(f="5"), "1.1": package(f="5")})
    text = session(">>> widget.f()\n5", "On my file: Process finished with exit code -1073741819 (0xC0000005)")
    assert tried(double, text).state is State.NOT_SHOWN


def test_no_command_is_offered_that_calls_the_same_class_of_error_right(double):
    double.releases({"1.0": package(f=BOOM), "1.1": package(f="raise ValueError('not enough values to unpack')")})
    assert "--instead-of" not in " ".join(tried(double, session(f">>> widget.f()\n{PASTED[BOOM]}")).notes)


@pytest.mark.parametrize(
    ("title", "imports"),
    [("Crash when used with rulers 1.0", "import rulers, widget\n"), ("Example from rulers 1.0 crashes", "")],
)
def test_the_traceback_outweighs_a_word_with_a_version_in_the_title(desk, title, imports):
    desk.releases({"1.0": package(f=BOOM)})
    desk.index.publish("rulers", "1.0", "")
    frames = 'Traceback (most recent call last):\n  File "/venv/site-packages/widget/__init__.py", line 1, in f\n'
    report = report_from_text(
        "issue", "issue.md", f"# {title}\n```python\n{imports}f(3)\n```\n```\n{frames}ValueError: no\n```\n"
    )
    with Session(desk.options()) as opened:
        assert open_context(report, Flags(), opened.releases).subject == "widget"


@pytest.mark.parametrize(
    "code", ["size = parse('1.0')  # note that 1.0 is final", "with pytest.raises(TypeError):\n    load(3)"]
)
def test_neither_a_word_before_a_number_nor_a_test_helper_becomes_the_subject(double, code):
    for name in ("that", "pytest"):
        double.index.publish(name, "1.0", "")
    with pytest.raises(Declined, match="names no package"):
        tried(double, f"# It is odd\n\n```python\n{code}\n```\n")


def test_a_value_that_should_maybe_be_another_is_not_called_wrong(double):
    double.releases({"1.0": package(f="5", g="1"), "1.1": package(f="5", g="1")})
    text = session(">>> widget.f()\n5\n>>> widget.g()\n1", "Maybe `widget.f()` should be `6`.")
    assert claim_of(tried(double, text).record) == (State.NOT_SHOWN, None)

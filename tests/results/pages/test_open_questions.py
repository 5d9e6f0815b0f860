import pytest
from support.made_up import entry, record

from harness.base.model.record import About
from harness.results.pages.open_questions import next_steps, not_confirmed


@pytest.mark.parametrize(
    ("signs", "commands"),
    [
        ("GBG", ["repro recheck bug"]),
        ("GB", ["repro recheck bug", "repro matrix bug --candidate FIX"]),
        ("BG", ["repro bisect bug"]),
        ("GB.G", ["repro bisect bug"]),
        ("GB?", ["repro recheck bug"]),
    ],
)
def test_the_next_steps_depend_on_what_is_still_unknown(signs, commands):
    assert list(next_steps(record(signs))) == commands


def test_what_was_not_run_is_listed():
    about = About(workarounds=("cast",), unconfirmed=("Does it need a GPU?",))
    made = record("..", cells=(entry(2, "B", as_of="latest"),), about=about)
    assert [str(remark) for remark in not_confirmed(made)] == [
        "Not run: widget 1.",
        "Not run: any Python other than 3.12, or any platform other than Linux on x86_64.",
        'Not run: the workaround "cast".',
        "Does it need a GPU?",
    ]

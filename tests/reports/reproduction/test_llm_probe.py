import socket

import pytest
from support.lab import BAD, GOOD, closed_port

from harness.base.errors import SourceError
from harness.commands.try_it import try_it
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.flags import Flags

PROSE = "# widget 1.0 gives the wrong word\nIts work is said to be fine, and is not.\n"


def block(code):
    return f"```python\nimport widget\n{code}\n```"


def ask(lab, text=PROSE):
    return try_it(str(lab.write("issue.md", text)), Flags(model="m"), lab.options(runs=1))


def test_a_probe_that_a_release_passes_is_used_and_is_never_asked_for_twice(lab, chat):
    lab.releases({"1.0": "def work(): return 'poor'", "1.1": GOOD})
    chat.replies = [block("widget.wrok()"), block("assert widget.work() == 'fine'")]
    result = ask(lab)
    assert (result.record.fixed_in, result.record.written_by) == ("1.1", "m")
    assert "wrok" in chat.questions[1][-1]["content"]
    assert chat.host in lab.notices.said[0]
    assert "written by the model m" in result.note.read_text()
    assert "key-for-tests" not in lab.stored_text()
    ask(lab)
    assert len(chat.questions) == 2


def test_a_probe_that_cheats_is_not_used(lab, chat):
    lab.releases({"1.0": "__version__ = '1.0'", "1.1": "__version__ = '1.1'"})
    chat.replies = [block("assert widget.__version__ > '1.0'"), block("assert False"), block("print('ValueError: x')")]
    with pytest.raises(Declined):
        ask(lab, PROSE)
    assert len(chat.questions) == 3


def test_with_a_traceback_only_the_packages_own_error_counts(lab, chat):
    lab.releases({"1.0": BAD})
    chat.replies = [block("raise ValueError('the bug')"), block("widget.work()")]
    recipe = ask(lab, PROSE + "```\nValueError: the bug\n```\n").recipe
    assert recipe.with_suffix(".py").read_text().endswith("work()\n")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (401, "check OPENAI_API_KEY"),
        (429, "rate limit"),
        ("dead", "cannot be reached"),
        ("length", "cut off"),
        ("stop", "empty"),
    ],
)
def test_a_fault_of_the_endpoint_gets_a_clear_line(desk, chat, monkeypatch, fault, message):
    desk.releases({"1.0": BAD})
    chat.replies = [""]
    chat.finish = str(fault)
    if isinstance(fault, int):
        chat.interruptions = [(fault, {"error": {"message": "key-for-tests"}}, {"retry-after-ms": 1})] * 3
    if fault == "dead":
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{closed_port()}")
    with pytest.raises(SourceError, match=message) as caught:
        ask(desk)
    assert "key-for-tests" not in str(caught.value)


def test_a_reply_may_come_in_parts_and_without_a_count(lab, chat):
    lab.releases({"1.0": "def work(): return 'poor'", "1.1": GOOD})
    chat.replies = [[{"type": "text", "text": block("assert widget.work() == 'fine'") + "\n\ud83d"}]]
    chat.usage = {}
    assert ask(lab).record.fixed_in == "1.1"


def test_the_model_is_told_why_its_probe_failed_and_is_asked_three_times_at_most(desk, chat):
    desk.releases({"1.0": BAD})
    chat.replies = [block("widget.work(")]
    with pytest.raises(Declined, match="it has no code"):
        ask(desk)
    assert len(chat.questions) == 3
    assert "this is not Python" in chat.questions[1][-1]["content"]
    assert "took 3 requests and 30 tokens" in desk.notices


def test_the_budget_holds_while_a_model_stalls(desk, chat, monkeypatch):
    desk.releases({"1.0": BAD})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert try_it(str(desk.write("issue.md", PROSE)), Flags(model="m", budget=1), desk.options()).is_cut_short

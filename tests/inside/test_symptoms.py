"""Each symptom and each kind of probe, on a real engine."""

import pytest

CAUSED = "try:\n    {}['key']\nexcept KeyError as error:\n    raise RuntimeError('outer') from error"
HIDDEN = CAUSED.replace("from error", "from None")
CASES = {
    "subclass": ("{}['key']", {"raises": "LookupError"}, "reproduced"),
    "dotted": ("import json; json.loads('')", {"raises": "json.JSONDecodeError"}, "reproduced"),
    "cause": (CAUSED, {"raises": "KeyError"}, "reproduced"),
    "suppressed cause": (HIDDEN, {"raises": "KeyError"}, "other-failure"),
    "group": ("raise ExceptionGroup('all', [OSError(), KeyError(1)])", {"raises": "KeyError"}, "reproduced"),
    "message of another": (CAUSED, {"raises": "KeyError", "message": "outer"}, "other-failure"),
    "pattern": ("int('x7')", {"raises": "ValueError", "pattern": r"'x\d'$"}, "reproduced"),
    "at": ("import widget; widget.work()", {"raises": "ValueError", "at": "in work"}, "reproduced"),
    "at elsewhere": ("int('x')", {"raises": "ValueError", "at": "in work"}, "other-failure"),
    "only printed": ("print('ValueError: the bug')", {"raises": "ValueError"}, "not-reproduced"),
    "only quoted": ("print('odd' if {}[0] else 'even')", {"output": "odd"}, "other-failure"),
    "handled": ("try: {}[0]\nexcept KeyError: raise SystemExit(2)", {"raises": "KeyError"}, "other-failure"),
    "hidden warning": ("import warnings; warnings.warn('old', ImportWarning)", {"warns": "Warning"}, "reproduced"),
    "another warning": ("import warnings; warnings.warn('x')", {"warns": "FutureWarning"}, "not-reproduced"),
    "signal": ("import ctypes; ctypes.string_at(0)", {"signal": "SIGSEGV"}, "reproduced"),
    "status 139": ("raise SystemExit(139)", {"signal": "SIGSEGV"}, "other-failure"),
    "exit": ("import os; os._exit(3)", {"exit": 3}, "reproduced"),
    "any of a list": ("print('odd')", [{"raises": "KeyError"}, {"output": "odd"}], "reproduced"),
    "all of a mapping": ("print('odd')", {"raises": "KeyError", "output": "odd"}, "not-reproduced"),
    "unasked hang": ("while True: pass", {"raises": "ValueError"}, "other-failure"),
    "hang elsewhere": ("while True: pass", {"hangs": True, "at": "barrier"}, "other-failure"),
}


@pytest.mark.parametrize("case", CASES)
def test_symptom(lab, case):
    source, symptom, verdict = CASES[case]
    assert lab.cell(source, symptom=symptom, timeout=1 if "hang" in case else 60).verdict == verdict


def test_a_functions_import_shows_no_symptom(lab):
    entry = lab.cell("int('x')\ndef probe(): pass", probe="bug.py:probe")
    assert (entry.verdict, entry.reason) == ("other-failure", "import")
    quiet = lab.cell("print('odd')\ndef probe(): pass", probe="bug.py:probe", symptom={"output": "odd"})
    assert quiet.verdict == "not-reproduced"


def test_a_script_gets_its_arguments_files_and_environment(lab):
    lab.write("recipes/data/input one.txt", "content")
    probe = "import os, sys; print(__name__, sys.argv[1:], open('data/input one.txt').read(), os.environ['A'])"
    lab.recipe(probe, args=["--n", "$(id)"], files=["data"], env={"A": ["x", "y"]}, symptom={"output": "content y"})
    first, second = lab.matrix().entries
    assert first.evidence.runs[0].ranks[0].stdout == "__main__ ['--n', '$(id)'] content x\n"
    assert [(entry.env["A"], entry.verdict) for entry in (first, second)] == [
        ("x", "not-reproduced"),
        ("y", "reproduced"),
    ]


def test_each_run_has_its_own_recorded_hash_seed(lab):
    entry = lab.cell("import os; print(os.environ['PYTHONHASHSEED'], end='')", runs=3)
    ranks = [run.ranks[0] for run in entry.evidence.runs]
    assert all(rank.stdout == rank.hash_seed for rank in ranks)
    assert len({rank.hash_seed for rank in ranks}) == 3


def test_the_oldest_python_runs_and_reports_uncaught_errors(lab, in_channel):
    in_channel("python 3.7.*")
    probe = """
        import atexit, os, sys, threading, widget
        assert sys.version_info[:2] == (3, 7)
        where = os.environ["WHERE"]
        if where == "thread": threading.Thread(target=widget.work).start()
        if where == "atexit": atexit.register(widget.work)
        if where == "del": type("A", (), {"__del__": lambda self: widget.work()})()
    """
    lab.recipe(probe, python="3.7", env={"WHERE": ["thread", "atexit", "del", "nowhere"]})
    assert [entry.verdict for entry in lab.matrix().entries] == [*["reproduced"] * 2, "other-failure", "not-reproduced"]


def test_pytest_tests(public_lab):
    source = """
        import pytest
        def test_fails(tmp_path): int("x")
        def test_passes(): pass
        def test_skips(): pytest.skip()
        def helper(): pass
    """
    workarounds = {name: {"probe": f"bug.py::{name}"} for name in ("test_passes", "test_skips", "helper")}
    public_lab.recipe(source, probe="bug.py::test_fails", matrix={"iniconfig": "2.0.0"}, workarounds=workarounds)
    verdicts = [entry.verdict for entry in public_lab.matrix().entries]
    assert verdicts == ["reproduced", "not-reproduced", "other-failure", "other-failure"]


def test_controls_run_apart_and_a_failed_one_spoils_the_cell(lab):
    source = "import widget\ndef probe(): widget.work()\ndef fine(): widget.work = int\ndef broken(): {}[0]"
    assert lab.cell(source, probe="bug.py:probe", controls=["fine"]).verdict == "reproduced"
    entry = lab.cell(source, probe="bug.py:probe", controls=["fine", "broken"])
    assert (entry.verdict, entry.reason) == ("other-failure", "control")


def test_each_effect_of_a_workaround(lab):
    source = "import os, widget\nif os.environ.get('MODE') == 'other': {}[0]\nif 'MODE' in os.environ: widget.work()"
    changes = {"works": None, "no-effect": "still", "changes-failure": "other"}
    workarounds = {effect: {"env": {"MODE": mode}} for effect, mode in changes.items()}
    lab.recipe(source, env={"MODE": "on"}, workarounds=workarounds | {"inconclusive": {"pins": {"widget": "9"}}})
    entries = lab.matrix().entries[1:]
    assert [entry.effect for entry in entries] == [*changes, "inconclusive"]

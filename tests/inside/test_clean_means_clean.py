"""What happens outside the probe's main thread, and what watching it must not change."""

import pytest

from harness.base.model.python import DEFAULT_PYTHON, released_pythons

BOOM = "def boom(*_): raise ValueError('boom')\n"
UNCAUGHT_ERRORS = {
    "thread": "import threading; threading.excepthook = print; threading.Thread(target=boom).start()",
    "process": "import multiprocessing as m; p = m.get_context('fork').Process(target=boom); p.start(); p.join()",
    "subprocess": "import subprocess as s, sys; s.run([sys.executable, '-c', 'int(\"boom\")'], capture_output=True)",
    "callback": "import asyncio; l = asyncio.new_event_loop(); l.call_soon(boom); l.stop(); l.run_forever()",
    "atexit": "import atexit; atexit.register(boom)",
    "del": "type('A', (), {'__del__': boom})()",
    "del at shutdown": "kept = type('A', (), {'__del__': boom})()",
    "unittest": "import unittest; T = type('T', (unittest.TestCase,), {'test': boom}); unittest.main(exit=False)",
}


def run_sources(lab, sources, **keys):
    """Run one cell for each source, in a single matrix, and return the entries by the source's name."""
    lab.recipe(f"import os\nexec({sources!r}[os.environ['CASE']])", env={"CASE": list(sources)}, **keys)
    return {entry.env["CASE"]: entry for entry in lab.matrix().entries}


def test_an_uncaught_error_anywhere_shows_the_symptom(lab):
    sources = {name: BOOM + code for name, code in UNCAUGHT_ERRORS.items()}
    entries = run_sources(lab, sources, symptom={"raises": "ValueError", "pattern": "bo+m"})
    assert {name: entry.verdict for name, entry in entries.items()} == dict.fromkeys(UNCAUGHT_ERRORS, "reproduced")


OTHER_PYTHONS = [
    pytest.param(python, marks=pytest.mark.pythons) for python in released_pythons() if python != DEFAULT_PYTHON
]


@pytest.mark.parametrize("python", [DEFAULT_PYTHON, *OTHER_PYTHONS])
def test_every_watcher_works_on_each_python_that_auto_can_pick(lab, in_channel, python):
    in_channel(f"python={python}")
    entry = lab.cell("print()", python=python, symptom=[{"raises": "KeyError"}, {"warns": "UserWarning"}])
    assert entry.verdict == "not-reproduced", entry.detail


def test_a_main_that_nothing_calls_is_not_clean(lab):
    entry = lab.cell("import widget\nprint('starting')\ndef main():\n    widget.work()\n")
    assert (entry.verdict, entry.reason) == ("other-failure", "exit")


def test_a_linter_may_exit_1_and_a_crash_may_not(lab):
    entries = run_sources(
        lab, {"lint": "raise SystemExit(1)", "crash": "{}[0]"}, symptom={"output": "W2"}, exits=[0, 1]
    )
    assert (entries["lint"].verdict, entries["crash"].verdict) == ("not-reproduced", "other-failure")


def test_colours_line_ends_and_the_kind_of_space_never_matter(lab):
    text = "\x1b[31mbad\x1b[0m\u00a0value\r\nhere"
    sources = {"output": f"print({text!r})", "warning": f"import warnings; warnings.warn({text!r})"}
    symptoms = [{"output": "bad value here\n"}, {"warns": "UserWarning", "message": "bad value\nhere"}]
    assert {entry.verdict for entry in run_sources(lab, sources, symptom=symptoms).values()} == {"reproduced"}


@pytest.mark.parametrize("engine", ["bubblewrap"], indirect=True)
def test_the_shells_limit_is_never_the_bug(lab, engine):
    lab.cell("print()")
    lab.recipe("open('big', 'wb').write(bytes(40 << 20))", symptom={"raises": "OSError"})
    lab.repro("matrix", "bug", prefix=["bash", "-c", 'ulimit -f 20000; exec "$@"', "-"])
    assert lab.verdicts() == {"1.0": "other-failure"}
    lab.write("issue.md", "With widget 1.0:\n```\nimport widget\nbytes(9 << 30)\n```\n```\nMemoryError\n```\n")
    limited = ["bash", "-c", 'ulimit -v 8000000; exec "$@"', "-"]
    assert "ulimit -v" in lab.repro("try", "issue.md", prefix=limited, status=3).stderr


def test_another_uncaught_error_is_a_remark(lab):
    entry = lab.cell(BOOM + UNCAUGHT_ERRORS["thread"], symptom={"raises": "KeyError"})
    assert entry.verdict == "not-reproduced"
    assert entry.remarks == ("uncaught, and not the symptom: ValueError: boom (in a thread)",)


def test_a_crash_at_exit_is_a_scripts_symptom_and_a_functions_remark(lab):
    source = "import atexit, os\natexit.register(os.abort)\ndef probe(): pass"
    assert lab.cell(source, symptom={"signal": "SIGABRT"}).verdict == "reproduced"
    entry = lab.cell(source, probe="bug.py:probe", symptom={"signal": "SIGABRT"})
    assert (entry.verdict, entry.crashed_at_exit) == ("not-reproduced", True)
    assert "SIGABRT while the interpreter shut down" in entry.remarks[0]


@pytest.mark.parametrize(
    "ending", ["unittest.main()", "unittest.main(argv=['', '-k', 'none'], exit=False)", "unittest.main"]
)
def test_a_script_of_which_no_test_ran_is_not_clean(lab, ending):
    test = "class T(unittest.TestCase):\n    @unittest.skip('later')\n    def test(self): pass\n"
    assert lab.cell(f"import unittest\n{test}{ending}").verdict == "other-failure"


def test_output_never_matches_quoted_source(lab):
    source = """
        import threading, traceback, warnings
        def old(): warnings.warn("old", stacklevel=2)
        print("WRONG" if old() else "fine")
        traceback.print_stack(limit="WRONG" and 1)
        threading.Thread(target=lambda: {}[0] + "WRONG").start()
    """
    entry = lab.cell(source, symptom={"output": "WRONG"})
    assert entry.evidence.runs[0].ranks[0].stderr.count("WRONG") == 3
    assert entry.verdict == "not-reproduced"
    assert lab.cell(source + "    print('  WRONG')", symptom={"output": "WRONG"}).verdict == "reproduced"


def test_watching_changes_nothing_that_the_probe_sees(lab):
    source = """
        import sys, threading, warnings
        print(warnings.filters, [tuple(rule) for rule in warnings.filters], len(sys.meta_path))
        print(sys.excepthook is sys.__excepthook__, threading.excepthook is threading.__excepthook__)
        with warnings.catch_warnings(record=True) as seen:
            warnings.warn("hidden", ImportWarning)
        print(seen)
    """
    watched = lab.cell(source, symptom={"warns": "ImportWarning"})
    unwatched = lab.cell(source).evidence.runs[0].ranks[0].stdout
    assert watched.verdict == "reproduced"
    assert watched.evidence.runs[0].ranks[0].stdout == unwatched
    assert unwatched.endswith("True True\n[]\n")


def test_what_is_not_available_in_the_sandbox_is_not_the_bug(lab):
    sources = {
        "look-up": "import socket\ntry: socket.getaddrinfo('a.invalid', 80)\nexcept: pass\nraise OSError('offline')",
        "library": "import ctypes; ctypes.CDLL('libnowhere.so.7')",
        "program": "import subprocess; subprocess.run(['nowhere'])",
        "which": "import shutil\nif not shutil.which('ffmpeg'): raise OSError('please install ffmpeg')",
    }
    entries = run_sources(lab, sources, symptom={"raises": "OSError"})
    assert {name: entry.reason for name, entry in entries.items()} == dict.fromkeys(sources, "sandbox")
    entries = run_sources(
        lab, sources, symptom={"raises": "OSError"}, without=["network", "libnowhere.so.7", "nowhere", "ffmpeg"]
    )
    assert {entry.verdict for entry in entries.values()} == {"reproduced"}


def test_a_pytest_probe_ends_as_pytest_says(public_lab):
    source = """
        import pytest
        @pytest.fixture
        def broken(): int("x")
        def test_fixture(broken): pass
        def test_conftest(given, cache): pass
        class TestSome:
            def test_passes(self): pass
            def test_skips(self): pytest.skip()
    """
    public_lab.write("recipes/conftest.py", "import pytest\n@pytest.fixture\ndef given(): pass")
    workarounds = {name: {"probe": f"bug.py::{name}"} for name in ("test_conftest", "TestSome")}
    public_lab.recipe(source, probe="bug.py::test_fixture", matrix={"iniconfig": "2.0.0"}, workarounds=workarounds)
    assert [entry.verdict for entry in public_lab.matrix().entries] == ["reproduced", *["not-reproduced"] * 2]


def test_an_error_in_a_finalizer_while_the_standard_library_is_emptied_is_never_clean(lab):
    template = "import {module}; {module}.kept = type('A', (), {{'__del__': boom}})()"
    sources = {module: BOOM + template.format(module=module) for module in ("os", "time", "marshal", "posixpath")}
    for module, entry in run_sources(lab, sources).items():
        assert entry.verdict in ("reproduced", "other-failure"), module

import pytest
from harness.reading.choosing import choose_bug
from harness.reading.endings import group_endings
from packaging.version import Version
from support.made_up import entry, evidence, raised, returned, run

from harness.model.observation import Seen, Want

IMPORT = 'File "/work/bug.py", line 1, in <module>\n    import widget\n'
ENDINGS = {
    ".": returned(),
    "B": raised(),
    "T": raised("TypeError", message="f() got an unexpected keyword argument 'x'"),
    "I": raised("AttributeError", traceback=IMPORT),
    "N": raised("OSError", message="Network is unreachable"),
    "R": raised("ConnectionError", wants=(Want(kind="port", name="6379"),)),
    "S": returned(strays=(Seen(type="KeyError", message="", where="a thread"),)),
}


@pytest.mark.parametrize(
    ("signs", "known", "drafted"),
    [
        ("T.B.", {}, "ValueError"),
        ("BB", {}, "ValueError"),
        ("TB", {}, "ValueError"),
        ("T..", {}, None),
        ("IB.", {}, None),
        (".I", {}, None),
        (".N", {}, None),
        (".R", {}, None),
        (".S", {}, "KeyError"),
        ("B.", {"reported": [Version("1")]}, "ValueError"),
        ("B.", {"start": Version("1")}, "ValueError"),
        ("T.", {"start": Version("1")}, None),
    ],
)
def test_what_is_taken_for_the_bug(signs, known, drafted):
    cells = [entry(version, "?", evidence=evidence(run(ENDINGS[sign]))) for version, sign in enumerate(signs, 1)]
    bug = choose_bug(group_endings(cells), **known).bug
    assert (bug and bug.name) == drafted

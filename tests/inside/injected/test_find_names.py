import sys

import pytest

from harness.inside.injected.find_names import imports_for

FILES = {
    "gizmo/__init__.py": "from gizmo._core import Exported",
    "gizmo/_core.py": "class Exported: pass\nclass Private: pass",
    "gizmo/plotting.py": "def draw(): pass\nWIDTH, HEIGHT = 1, 2",
    "gizmo/deep/__init__.py": "",
    "gizmo/deep/inner.py": "class Deep: pass\nlocal = 1",
    "gizmo/broken.py": "raise SystemExit\nclass Unreachable: pass",
    "gizmo/tests.py": "class Fixture: pass",
}


@pytest.fixture(autouse=True)
def installed_package(tmp_path, monkeypatch):
    record = "".join(f"{name},,\n" for name in FILES)
    for name, text in {**FILES, "My_Gizmo-1.0.dist-info/RECORD": record}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in [name for name in sys.modules if name.startswith("gizmo")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("name", "attributes", "statement"),
    [
        ("Exported", [], "from gizmo import Exported"),
        ("Deep", [], "from gizmo.deep.inner import Deep"),
        ("HEIGHT", [], "from gizmo.plotting import HEIGHT"),
        ("plotting", ["draw"], "from gizmo import plotting"),
        ("plt", ["draw"], "import gizmo.plotting as plt"),
        ("gizmo", ["Exported"], "import gizmo"),
        ("gizmo.deep.inner.Deep", [], "import gizmo.deep.inner"),
    ],
)
def test_a_public_name_gets_its_import(name, attributes, statement):
    assert imports_for("my-gizmo", {name: attributes}, [], set()) == {name: statement}


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("Private", []),
        ("Fixture", []),
        ("Unreachable", []),
        ("local", []),
        ("plotting", []),
        ("Exported", ["absent"]),
        ("gizmo._core.Exported", []),
    ],
)
def test_an_unlikely_or_needless_import_is_not_offered(name, attributes):
    assert imports_for("my-gizmo", {name: attributes}, [], set()) == {}


def test_a_name_that_is_defined_already_is_not_looked_up():
    assert imports_for("my-gizmo", {"Exported": []}, [], {"Exported"}) == {}

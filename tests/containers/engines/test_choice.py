import pytest
from support.lab import Notices

from harness.base.errors import EngineUnavailable, InputError
from harness.containers.engines import open_engine
from harness.sources.clients import Sources


@pytest.fixture
def machine_with(monkeypatch):
    """Returns the sources of a machine on which only these engines work. Each engine is just its name."""

    def opener(name, working):
        def open_or_fail(sources):
            if name not in working:
                raise EngineUnavailable(f"no {name}")
            return name

        return open_or_fail

    def machine_with(*working):
        monkeypatch.delenv("REPRO_ENGINE", raising=False)
        for name in ("docker", "bubblewrap"):
            monkeypatch.setattr(f"harness.containers.engines.{name}.open_{name}", opener(name, working))
        return Sources(progress=Notices())

    return machine_with


def test_auto_prefers_docker(machine_with):
    assert open_engine("auto", machine_with("docker", "bubblewrap")) == "docker"


def test_auto_falls_back_to_bubblewrap_and_says_why(machine_with):
    sources = machine_with("bubblewrap")
    assert open_engine("auto", sources) == "bubblewrap"
    assert "no docker. Using bubblewrap" in sources.progress


@pytest.mark.parametrize(("name", "other"), [("docker", "bubblewrap"), ("bubblewrap", "docker")])
def test_a_named_engine_is_never_replaced(machine_with, name, other):
    with pytest.raises(EngineUnavailable, match=f"^no {name}"):
        open_engine(name, machine_with(other))


def test_without_any_engine_both_causes_are_given(machine_with):
    with pytest.raises(EngineUnavailable, match=r"^no docker, and no bubblewrap$"):
        open_engine("auto", machine_with())


def test_an_unknown_engine_is_bad_input(machine_with):
    with pytest.raises(InputError, match='"none" is not an engine'):
        open_engine("none", machine_with("docker"))

import pytest

from harness.base.errors import InputError
from harness.base.host.settings import Settings, image_repository


@pytest.mark.parametrize(
    ("variable", "text", "field", "expected"),
    [
        ("REPRO_REGISTRY", "", "registry", "https://registry-1.docker.io"),
        ("REPRO_REGISTRY", " None ", "registry", None),
        ("REPRO_TORCH_INDEX", " https://mirror.invalid ", "torch_index", "https://mirror.invalid"),
        ("REPRO_GPUS", "0, 2", "gpus", ("0", "2")),
        ("REPRO_GPUS", "none", "gpus", ()),
        ("REPRO_MOUNT", "", "mounts", True),
        ("REPRO_MOUNT", "Never", "mounts", False),
        ("REPRO_CACHE_LIMIT", " ", "cache_limit", None),
        ("REPRO_CACHE_LIMIT", "1m", "cache_limit", 1 << 20),
        ("REPRO_ENGINE", " Docker", "engine", "docker"),
    ],
)
def test_a_variable_sets_its_field(monkeypatch, variable, text, field, expected):
    monkeypatch.setenv(variable, text)
    assert getattr(Settings.read(), field) == expected


def test_unset_gpus_differ_from_no_gpus(monkeypatch):
    monkeypatch.delenv("REPRO_GPUS")
    assert Settings.read().gpus is None


@pytest.mark.parametrize(("variable", "read"), [("REPRO_MOUNT", Settings.read), ("REPRO_IMAGE_NAME", image_repository)])
def test_a_bad_value_is_refused_with_the_variables_name(monkeypatch, variable, read):
    monkeypatch.setenv(variable, "Non sense")
    with pytest.raises(InputError, match=variable):
        read()

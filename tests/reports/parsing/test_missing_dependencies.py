import pytest
from support.made_up import raised, run

from harness.base.model.observation import MissingResource
from harness.reports.parsing.draft import Draft, WantedReleases
from harness.reports.parsing.missing_dependencies import (
    advised_packages,
    hub_inputs,
    missing_modules,
    with_missing_resource,
)

DRAFT = Draft(
    name="bug",
    probe=b"get('https://data.example/a.csv'); get('https://other.example/b.csv')",
    matrix={"widget": WantedReleases(("1.0",))},
)


def failed_with(message, **details):
    return run(raised("OSError", message=message, **details))


@pytest.mark.parametrize(
    ("code", "repositories"),
    [
        ("Model.from_pretrained('org/tiny')", ["org/tiny"]),
        ("NAME = 'org/tiny'\nModel.from_pretrained(NAME)", ["org/tiny"]),
        ("import datasets\ndatasets.load_dataset('squad')", ["datasets/squad"]),
        ("import datasets\ndatasets.load_dataset('csv')", []),
        ("seaborn.load_dataset('iris')", []),
        ("model.save_pretrained('out')\nModel.from_pretrained('out')", []),
        ("Model.from_pretrained(unknown)", []),
    ],
)
def test_only_a_download_from_the_hub_is_an_input(code, repositories):
    assert hub_inputs(code) == [{"hub": repository} for repository in repositories]


def test_a_refused_connection_adds_its_server():
    assert with_missing_resource(DRAFT, failed_with("connection to port 5432 refused")).services == ("postgres",)


@pytest.mark.parametrize(
    ("message", "package"),
    [("No working C++ compiler", "compiler"), ("libavcodec.so.60: cannot open shared object file", "ffmpeg")],
)
def test_a_missing_compiler_or_library_adds_a_system_package(message, package):
    assert with_missing_resource(DRAFT, failed_with(message)).system == (package,)


@pytest.mark.parametrize(
    ("request_name", "keys"),
    [
        ("data.example", {"url": "https://data.example/a.csv"}),
        ("hub: org/tiny, revision: v2", {"hub": "org/tiny", "revision": "v2"}),
    ],
)
def test_a_failed_request_adds_its_input(request_name, keys):
    failed = failed_with("could not download", wants=(MissingResource(kind="network", name=request_name),))
    assert with_missing_resource(DRAFT, failed).inputs == (keys,)


def test_an_ordinary_error_adds_nothing():
    assert with_missing_resource(DRAFT, failed_with("too large")) == DRAFT


def test_advice_to_install_is_followed_only_for_well_known_packages():
    assert advised_packages(failed_with("Try `pip install lxml` or `pip install strangers-tool`")) == ["lxml"]


def test_an_optional_dependency_counts_as_a_missing_module():
    assert missing_modules(failed_with("Missing optional dependency 'openpyxl'.")) == ["openpyxl"]

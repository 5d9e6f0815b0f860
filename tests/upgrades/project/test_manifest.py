import pytest

from harness.base.errors import InputError
from harness.upgrades.project.command import read_command
from harness.upgrades.project.groups import choose_groups, imported_packages
from harness.upgrades.project.manifest import read_manifest

PROJECT = """
[project]
name = "app"
[project.optional-dependencies]
yaml = ["PyYAML"]
gpu = ["cupy"]
all = ["app[gpu]"]
[dependency-groups]
dev = [{include-group = "test-runner"}]
Test_Runner = ["pytest"]
docs = ["sphinx"]
"""
POETRY = """
[build-system]
requires = ["poetry-core"]
[tool.poetry]
package-mode = false
[tool.poetry.dependencies]
python = ">=3.9,<3.11"
widget = "^1.2"
pywin32 = {version = "*", platform = "win32"}
near = {path = "../near"}
"""


def manifest(text, name="pyproject.toml"):
    return read_manifest({name: text.encode()})


def chosen(command="pytest", more="", **corrections):
    files = {"tests/test_a.py": b"import app\nimport yaml", "docs/conf.py": b"import sphinx"}
    imported = imported_packages(files, files)
    groups = choose_groups([manifest(PROJECT + more)], read_command(command.split(), {}), imported, **corrections)
    return {group.name for group in groups}


def test_the_groups_are_the_default_ones_and_those_that_the_tests_use():
    assert chosen() == {"dev", "yaml"}
    assert chosen(more='[tool.uv]\ndefault-groups = ["docs"]') >= {"docs", "yaml"}


def test_the_user_and_the_command_correct_the_choice():
    assert chosen(named=["GPU"], left_out=["yaml"]) == {"dev", "gpu"}
    assert chosen("uv run --extra gpu --no-dev pytest") == {"gpu", "yaml", "test-runner"}
    with pytest.raises(InputError, match='no group or extra "nope"'):
        chosen(named=["nope"])


def test_of_two_groups_that_conflict_the_named_one_is_taken():
    conflict = '[tool.uv]\nconflicts = [[{extra = "gpu"}, {extra = "yaml"}]]'
    assert chosen(more=conflict, named=["gpu"]) == {"dev", "gpu"}


def test_poetrys_own_syntax_becomes_requirements():
    read = manifest(POETRY)
    assert list(map(str, read.requirements)) == ["widget<2.0,>=1.2", 'pywin32; sys_platform == "win32"', "near"]
    assert (read.pythons, read.has_backend, read.sources) == (("3.9", "3.10"), False, {"near": "../near"})


def test_a_pipfile_gives_requirements_a_group_and_a_python():
    read = manifest(
        '[packages]\nwidget = ">=1"\n[dev-packages]\npytest = "*"\n[requires]\npython_version = "3.11"', "Pipfile"
    )
    assert (str(read.requirements[0]), read.groups[0].name, read.pythons) == ("widget>=1", "dev", ("3.11",))


def test_extras_that_only_the_build_knows_are_taken_from_its_metadata():
    metadata = b'Provides-Extra: Test\nRequires-Dist: widget\nRequires-Dist: pytest; extra == "test"\n'
    read = manifest("").with_metadata("app", metadata)
    assert [(group.name, group.requirements[0].name) for group in read.groups] == [("test", "pytest")]


@pytest.mark.parametrize(
    "text", ['[dependency-groups]\na = [{include-group = "a"}]', "[project]\ndependencies = 3", "tool = 1"]
)
def test_a_bad_declaration_is_refused_with_its_file(text):
    with pytest.raises(InputError, match=r"pyproject\.toml"):
        manifest(text)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("uv run --frozen --group test -p 3.11 -- pytest -x", "pytest -x"),
        ("uv run -m pytest", "python -m pytest"),
        ("pipenv run check -q", "pytest tests -q"),
        ("pdm run some", "pytest unit -x"),
        ("pdm run some other", "pytest other -x"),
        ("poetry run ./manage.py test", "python ./manage.py test"),
        ("MODE=fast .venv/bin/python3.11 -m unittest", "env MODE=fast python -m unittest"),
    ],
)
def test_a_runner_in_front_of_the_command_is_taken_off(command, expected):
    scripts = {"check": "pytest tests", "some": "pytest {args:unit} -x"}
    assert read_command(command.split(), scripts).words == tuple(expected.split())


@pytest.mark.parametrize(
    ("command", "message"),
    [("uv run", "give the command that runs the tests"), ("uv run --env-file .env pytest", "with --env")],
)
def test_a_command_that_cannot_be_run_in_a_container_is_refused(command, message):
    with pytest.raises(InputError, match=message):
        read_command(command.split(), {})

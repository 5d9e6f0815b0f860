import pytest

from harness import InputError
from harness.reports.parsing.script import read_script


@pytest.fixture
def read(tmp_path):
    def write_and_read(source, name="bug.py"):
        (tmp_path / name).write_text(source, "utf-8")
        return read_script(tmp_path / name)

    return write_and_read


def with_header(line):
    return f"# /// script\n# {line}\n# ///\nprint(1)\n"


@pytest.mark.parametrize(("allowed", "python"), [(">=3.9", "3.12"), ("<3.11", "3.10"), ("==3.13.2", "3.13")])
def test_the_header_chooses_the_python(allowed, python, read):
    assert read(with_header(f'requires-python = "{allowed}"')).python == python


def test_a_test_file_brings_its_conftest(read, tmp_path):
    (tmp_path / "conftest.py").write_text("a = 1\n")
    script = read("def test_it(): pass\n")
    assert (script.interpretation.kind, script.pytest_files) == ("test", {"conftest.py": b"a = 1\n"})


def test_curly_quotes_are_replaced_and_the_user_is_told(read):
    script = read("print(\u201ca\u201d)\n")
    assert script.source == b'print("a")\n'
    assert script.notes == ("Curly quotes or no-break spaces in the code were replaced with plain ones.",)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n", "holds no code"),
        ("def main(): pass\n", "only defines things"),
        (with_header("dependencies = ["), "block cannot be read"),
        (with_header('requires-python = "<3"'), "requires Python <3"),
    ],
)
def test_a_script_that_could_show_nothing_is_refused(source, message, read):
    with pytest.raises(InputError, match=message):
        read(source)

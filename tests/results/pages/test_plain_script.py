import subprocess
import sys

import pytest

from harness.results.pages.plain_script import plain_script


def output_of(session, judged=(), failing=()):
    script = plain_script(session, judged=judged, failing=failing)
    process = subprocess.run([sys.executable, "-ISX", "utf8", "-c", script], capture_output=True, encoding="utf-8")
    return process.stdout, process.stderr.splitlines()[-1:]


def test_only_the_judged_statements_and_the_last_print_their_values():
    script = plain_script("size = 2  # kept\nsize + 1\nsize + 2\nsize + 3\n", judged={2}, failing=())
    assert script == "size = 2  # kept\nsize + 1\nprint(repr(size + 2))\nprint(repr(size + 3))\n"


@pytest.mark.parametrize(
    ("session", "printed"),
    [
        ("print('a')", "a\n"),
        ("size = 2; size", "2\n"),
        ("1, 2", "(1, 2)\n"),
        ("(1, 2)", "(1, 2)\n"),
        ("for n in (1, 2):\n    n * 2\n", "2\n4\n"),
        ("if '\xe9': '\xfc'", "'\xfc'\n"),
        ("[1,\n 2]  # two lines\n", "[1, 2]\n"),
        ("\ufeffsize = 2\r\nsize\r\n", "2\n"),
        ("def unused():\n    'a docstring'\n", ""),
    ],
)
def test_the_script_prints_what_a_prompt_shows(session, printed):
    assert output_of(session) == (printed, [])


def test_the_script_goes_on_after_a_known_error():
    assert output_of("int('''a\nb''')\n5\n", judged={0}, failing={0}) == (
        "ValueError(\"invalid literal for int() with base 10: 'a\\\\nb'\")\n5\n",
        [],
    )


def test_the_last_statements_error_ends_the_script():
    assert output_of("1 / 0\n", failing={0}) == ("", ["ZeroDivisionError: division by zero"])


def test_djangos_frame_shows_its_own_values():
    script = plain_script("frame.set_up(globals())\nBook.objects.all()\n", judged=(), failing=())
    assert script.endswith("\nframe.show(Book.objects.all())\n")


def test_syntax_that_is_too_new_is_left_alone():
    assert plain_script("future syntax\n", judged={0}, failing=()) == "future syntax\n"

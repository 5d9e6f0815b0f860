import re
import shlex

import pytest

from harness.cli.actions import ACTIONS
from harness.cli.parser import build, parse


def help_of(capsys, *words):
    with pytest.raises(SystemExit):
        build().parse_args([*words, "--help"])
    return capsys.readouterr().out


def test_each_command_has_an_action(capsys):
    listed = re.findall(r"(?m)^    ([a-z]+)\b", help_of(capsys))
    assert sorted(listed) == sorted(ACTIONS)


@pytest.mark.parametrize("command", ACTIONS)
def test_each_example_in_the_help_is_a_valid_command(capsys, command):
    examples = help_of(capsys, command).partition("\nexamples:\n")[2].splitlines()
    assert examples
    for example in examples:
        words = shlex.split(example.partition(" > ")[0])
        assert parse(words[1:]).action == command


def test_the_options_of_try_are_in_small_groups(capsys):
    groups = re.split(r"(?m)^[a-z].*:$", help_of(capsys, "try"))
    sizes = [len(re.findall(r"(?m)^  --", group)) for group in groups]
    assert sum(sizes) > 35
    assert max(sizes) <= 10


@pytest.mark.parametrize(
    ("words", "what"),
    [
        ("--differs bug.py", "true"),
        ("bug.py --differs", "true"),
        ("bug.py --differs --than 1.0", "true"),
        ("--differs training bug.py", "training"),
        ("bug.py --differs=ranks", "ranks"),
    ],
)
def test_differs_takes_the_next_word_only_if_that_is_one_of_its_values(words, what):
    assert parse(["try", *words.split()]).differs == what


def test_words_after_two_dashes_are_the_users_command():
    arguments = parse(["culprit", "--runs", "5", "--", "pytest", "--runs", "--", "x"])
    assert arguments.runs == 5
    assert arguments.command == ["pytest", "--runs", "--", "x"]


@pytest.mark.parametrize("seconds", ["0", "-1", "soon", "1e9", "inf"])
def test_a_budget_must_be_a_positive_number(capsys, seconds):
    with pytest.raises(SystemExit) as refusal:
        parse(["try", "issue.md", f"--budget={seconds}"])
    assert refusal.value.code == 2
    assert "is not a number of seconds above 0" in capsys.readouterr().err


def test_a_mistyped_option_of_try_gets_the_nearest_one(capsys):
    with pytest.raises(SystemExit):
        parse(["try", "issue.md", "--lanucher=python"])
    assert "Did you mean --launcher?" in capsys.readouterr().err

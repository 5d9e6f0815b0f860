"""The short forms of a recipe's keys, and which keys can be combined."""

import re
from pathlib import Path

import pytest
import yaml

from harness import InputError
from harness.recipes import parse_recipe

MINIMAL = {"probe": "bug.py", "matrix": {"widget": "1.0"}, "symptom": {"raises": "KeyError"}}
SLOWER = {"slower": 2, "than": "0.9"}


def spec(**keys):
    text = yaml.safe_dump(MINIMAL | keys, sort_keys=False)
    return parse_recipe(text.encode(), Path("bug.yaml"), {"bug.py": b"def run(): pass\nrun()\n"}).spec


@pytest.mark.parametrize(
    "service", [{"name": "redis", "port": 7000}, {"redis": {"port": 7000}}, {"Redis": None, "port": 7000}]
)
def test_a_service_may_be_written_under_its_name(service):
    (parsed,) = spec(services=service).services
    assert (parsed.name, parsed.port) == ("redis", 7000)


def test_a_plain_input_is_a_url_or_a_name_on_the_hub():
    inputs = spec(inputs=["team/model", "https://example.invalid/a"]).inputs
    assert [(item.hub, item.url) for item in inputs] == [("team/model", None), (None, "https://example.invalid/a")]


def test_a_factor_may_end_in_x():
    assert spec(symptom={"slower": "1.5x", "than": "0.9"}).comparison_symptom.slower == 1.5


def test_a_value_that_is_repeated_on_an_axis_counts_once():
    parsed = spec(python=["3.11", "py3.11"], env={"A": ["1", None, "1"]})
    assert (parsed.python, parsed.env) == (("3.11",), {"A": ("1", None)})


def test_removing_the_arguments_is_a_change():
    assert spec(controls={"args": []}).controls[0].args == ()


def test_an_exception_may_come_with_an_exit_status():
    assert spec(symptom={"raises": "KeyError", "exit": 1}).symptom[0].exit == 1


@pytest.mark.parametrize(
    ("symptom", "message"),
    [
        ("KeyError", "expected a mapping, such as {raises: ValueError}"),
        ({"raises": "KeyError", "message": None}, '"message" has no value'),
        ({"slower": 2}, "slower needs `than`"),
        ({"slower": 2, "than": ">1"}, "such as 3.2.0"),
        (SLOWER | {"raises": "KeyError"}, "slower does not go with raises"),
        ({"differs": True, "than": "0.9", "imports": True}, "differs does not go with imports"),
        ({"out_of": "memory", "exit": 1}, "out_of does not go with exit"),
        ({"raises": "KeyError", "than": "0.9"}, "`than` and `imports` are only for slower"),
        ({"exit": 1, "message": "x"}, "for printed text, use `output`"),
        ({"warns": "UserWarning", "at": "x"}, "`at` needs `raises` or `hangs`"),
        ({"signal": "SEGV", "exit": 0}, "signal and exit cannot both"),
        ([SLOWER, {"hangs": True}], "slower cannot be one of several symptoms"),
    ],
)
def test_a_symptom_that_could_not_be_judged_is_refused(symptom, message):
    with pytest.raises(InputError, match=re.escape(message)):
        spec(symptom=symptom)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"matrix": {"Widget": "1", "widget[fast]": "2"}}, 'the package "widget" is named twice'),
        ({"matrix": {"widget": {"pick": "some"}}}, 'not "some"'),
        ({"pins": {"widget[fast]": "1"}}, '"widget" is in both matrix and pins'),
        ({"imports": True}, "`imports` needs the symptom slower or more_memory"),
        ({"symptom": SLOWER, "unchecked": "x"}, "slower does not go with expected or unchecked"),
        ({"session": True, "probe": "bug.py:run"}, "`session` needs a probe that is a Python script"),
        ({"may_fail": "KeyError"}, "`may_fail` needs `session: true`"),
        ({"launcher_args": "--debug"}, "the launcher is python"),
        ({"files": {"a": "", "a/b": ""}}, "a is both a file and a folder"),
        ({"env": {"A": []}}, "env.A: expected a value, or a list of values"),
        ({"env": {"A": [["1"]]}}, "env.A: expected a value, or a list of values"),
        ({"workarounds": {"idle": {"env": {}}}}, "workarounds.idle: it changes nothing"),
        ({"expected": {"message": "x", "prints": "1"}}, "`message` needs `raises`"),
        ({"expected": {}}, "an expected result needs"),
        ({"services": ["redis", {"command": "serve", "port": 6379}]}, "two services have the same port"),
        ({"services": {"command": "serve"}}, "a service must be redis, postgres, or"),
        ({"services": {"command": "serve", "port": 7000, "user": "a"}}, "are for redis and postgres"),
        ({"inputs": {"url": "https://example.invalid/a", "revision": "main"}}, "an input must be"),
        ({"frame": "django", "probe": "bug.py:run"}, "a Python script"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        spec(**keys)

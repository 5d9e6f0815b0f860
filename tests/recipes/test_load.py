import json
import os
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.lab import ROOT

from harness import InputError
from harness.recipes import Spec, find_recipe, load_recipe, parse_recipe, recipes_in
from harness.recipes.load import is_used_by_another_recipe
from harness.recipes.schema import json_schema

CLEAN = (
    'probe: bug.py\nmatrix:\n  numpy: ["1.2"]\npython: ["3.10"]\nlauncher: [torchrun:2]\nsymptom: {raises: KeyError}\n'
)
FILES = {"bug.py": b"def probe(): pass\nprint(1)\n"}


def parse(data, files=FILES):
    if isinstance(data, str):
        data = data.encode()
    return parse_recipe(data, Path("bug.yaml"), files)


def alias_bomb():
    """Return ten short lines of YAML that expand to hundreds of millions of values."""
    text = "a0: &a0 [x]\n"
    for level in range(1, 10):
        aliases = f"*a{level - 1}," * 9
        text += f"a{level}: &a{level} [{aliases}]\n"
    return text


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('["3.10"]', "3.10"),
        *(CLEAN.replace('["1.2"]', version) for version in ("1.2", "v1.2", "==1.2", "[1.2]")),
        CLEAN.replace("numpy", "NumPy"),
        CLEAN.replace("[torchrun:2]", "TorchRun:2"),
        CLEAN.replace("{raises: KeyError}", "\n  - raises: KeyError"),
        CLEAN + "pins:\nenv:\n",
    ],
)
def test_a_recipe_as_people_type_it_equals_the_clean_one(typed):
    assert parse(typed).spec == parse(CLEAN).spec


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (CLEAN + "launchr: python", ':7: unknown key "launchr". Did you mean "launcher"?'),
        (CLEAN.replace("[torchrun:2]", "\n- mpi"), ':6: launcher: "mpi" is not a launcher'),
        (CLEAN.replace("probe: ", "probe:\xa0"), ":1: this line has a no-break space"),
        (CLEAN + "python: 3.12", ':7: the key "python" is repeated'),
        (CLEAN.replace('["1.2"]', ">=1.2"), ":3: YAML gives `>`"),
        (CLEAN.replace("probe: bug.py\n", ""), 'the key "probe" is missing'),
        (CLEAN + "pins: [", "broken YAML"),
        (CLEAN + "runs: 1001", ":7: runs: it must be less than or equal to 1000"),
        (CLEAN + "#" * 70000, "at most 64 KiB"),
        (CLEAN + "title: !!python/object/apply:os.getcwd []", "recipes have none"),
        (CLEAN + alias_bomb(), "aliases"),
        (CLEAN + "env: " + "[" * 50, "nested more than 12 deep"),
        (CLEAN + "env:\n\tA: 1", ":8: YAML does not allow a tab here"),
        (CLEAN + "title: fails: sometimes", "put it in quotes"),
        (CLEAN + "title: \x07", ":7: the character U+0007"),
        (CLEAN + 'title: "\\0"', "a NUL"),
        (CLEAN + "session: perhaps", ":7: session: expected true or false"),
        (CLEAN + "text: x", ':7: unknown key "text". '),
        (CLEAN.replace("raises", "error"), ':6: unknown key "error". The keys here are raises,'),
        ("- a list", "a recipe is a mapping"),
        (CLEAN.replace("numpy", "--index-url=x"), "is not a package name"),
        (CLEAN.replace('"1.2"', '"1.2\\nRUN id"'), "is not a version"),
        (CLEAN.replace('"1.2"', '"===1 --pre"'), "is not a version"),
        (CLEAN + "env: {'A=B': c}", "is not the name of an environment variable"),
        (CLEAN + "files: [../secret]", "outside the recipe's folder"),
        (CLEAN + "files: [/etc/passwd]", "outside the recipe's folder"),
        (CLEAN.replace("bug.py", "bug.py:nope"), ':1: bug.py has no function "nope"; it has probe'),
        (CLEAN.replace("raises: KeyError", "message: x"), "a symptom needs one of"),
        (CLEAN.replace("KeyError", "KeyError, hangs: true"), "cannot both happen"),
    ],
    ids=lambda text: text[-30:],
)
def test_an_error_names_the_file_the_line_and_the_cause(typed, message):
    with pytest.raises(InputError, match=r"^bug\.yaml:\d+: ") as caught:
        parse(typed)
    assert message in str(caught.value)


@pytest.mark.parametrize(("source", "message"), [(b"\nif:", "bug.py:2: syntax"), (b"def f(): 1", "as in bug.py:f")])
def test_a_probe_that_cannot_work_is_caught(source, message):
    with pytest.raises(InputError, match=message):
        parse(CLEAN, {"bug.py": source})


def test_scalars_stay_as_typed():
    assert parse(CLEAN + "env: {A: false, B: 22.0, C: 010}").spec.env == {"A": "false", "B": "22.0", "C": "010"}


def test_a_path_with_spaces_works_from_another_folder(desk):
    desk.write("my bugs/bug.py", "print(1)")
    assert load_recipe(desk.write("my bugs/a bug.yml", CLEAN)).files == {"bug.py": b"print(1)"}


def test_a_link_out_of_the_folder_is_refused(desk):
    path = desk.recipe(files=["data"])
    (path.parent / "data").symlink_to(desk.write("secret", "x"))
    with pytest.raises(InputError, match="leads out"):
        load_recipe(path)


def test_a_large_file_is_refused(desk):
    os.truncate(desk.write("recipes/big", ""), 33 << 20)
    with pytest.raises(InputError, match="32 MiB"):
        load_recipe(desk.recipe(files=["big"]))


def assert_recipe_or_clear_error(data):
    try:
        assert parse(data).subject
    except InputError as error:
        assert str(error).startswith("bug.yaml:")


@settings(max_examples=300)
@given(
    st.integers(0, len(CLEAN)), st.integers(0, len(CLEAN)), st.binary(max_size=20) | st.text(max_size=9).map(str.encode)
)
def test_any_bytes_give_a_recipe_or_a_clear_error(start, length, noise):
    assert_recipe_or_clear_error(CLEAN.encode()[:start] + noise + CLEAN.encode()[start + length :])


words = st.sampled_from(
    [*Spec.model_fields, "range", "pick", "raises", "exit", "memory", "1", "-1", "nan", "", "bug.py"]
)
values = st.recursive(
    st.none() | words, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2)
)


@settings(max_examples=500)
@given(st.sampled_from(list(Spec.model_fields)), values)
def test_any_value_gives_a_recipe_or_a_clear_error(key, value):
    assert_recipe_or_clear_error(yaml.safe_dump(yaml.safe_load(CLEAN) | {key: value}))


def test_the_published_schema_is_current_and_fits_the_shipped_recipes():
    published = (ROOT / "recipes/recipe.schema.json").read_text()
    assert published == json_schema(), "run: repro schema > recipes/recipe.schema.json"
    for path in recipes_in(ROOT / "recipes"):
        load_recipe(path)
        jsonschema.validate(yaml.safe_load(path.read_text()), json.loads(published))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(CLEAN + "launchr: x"), json.loads(published))


def test_a_pasted_markdown_fence_is_named():
    with pytest.raises(InputError, match=r"bug\.yaml:1: this line is a Markdown fence"):
        parse(f"```yaml\n{CLEAN}```\n")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("symptom: {raises: KeyError, statement: g()}", "`statement` needs `session: true`"),
        (
            "session: true\nsymptom: {raises: KeyError, statement: h()}",
            'no statement of bug.py begins with the line "h()"',
        ),
        ("session: true\nsymptom: {raises: KeyError}\nexpected: {statement: f()}", "several statements of bug.py"),
        ("symptom: {raises: KeyError}\nexpected: {prints: '1', raises: KeyError}", "cannot both be expected"),
        ("symptom: {raises: KeyError}\nexpected: {print: '1'}", 'Did you mean "prints"'),
        ("symptom: {exit: 1, instead_of: {raises: E, exit: 1}}", '"exit". The keys here are raises, message.'),
        ("symptom: {raises: KeyError, any_wording: true}", "`any_wording` needs `message` or `output`"),
    ],
)
def test_a_statement_or_an_expected_result_that_cannot_be_judged_is_refused(keys, cause, tmp_path):
    text = f"probe: bug.py\nmatrix: {{widget: '1'}}\n{keys}\n"
    with pytest.raises(InputError, match=re.escape(cause)):
        parse_recipe(text.encode(), tmp_path / "bug.yaml", {"bug.py": b"f()\r\ng()\r\nf()\r\n"})


def test_a_name_is_looked_up_in_the_recipes_folder_before_the_current_one(desk):
    desk.write("bug.yaml", CLEAN)
    desk.recipe()
    assert find_recipe("bug") == Path("recipes/bug.yaml")
    assert find_recipe("bug.yaml") == Path("bug.yaml")


@pytest.mark.parametrize(
    ("name", "message"),
    [("bugg", 'Did you mean "bug"'), ("xyz", "Available recipes: .*bug, "), ("other/bug", "no such recipe file")],
)
def test_a_recipe_that_is_not_found_gets_a_hint(desk, name, message):
    desk.recipe()
    with pytest.raises(InputError, match=message):
        find_recipe(name)


def test_a_recipe_cannot_take_the_name_of_the_sites_folder(desk):
    with pytest.raises(InputError, match="rename the file"):
        load_recipe(desk.recipe(name="_site"))


def test_a_missing_probe_is_reported_at_the_line_that_names_it():
    with pytest.raises(InputError, match=r"bug\.yaml:9: there is no gone\.py"):
        parse(CLEAN + "controls:\n- probe\n- gone.py")


def test_keys_may_be_merged_from_an_anchor():
    recipe = parse(CLEAN + "env: &shared {A: '1', B: '2'}\ncontrols: {env: {B: '3', <<: *shared}}")
    assert recipe.spec.controls[0].env == {"A": "1", "B": "3"}


@pytest.mark.parametrize(
    ("other_recipe", "expected"),
    [
        (CLEAN, True),
        (CLEAN.replace("bug.py", "own.py") + "files: [.]", True),
        ("probe: bug.py\n# not finished", True),
        (CLEAN.replace("bug.py", "own.py") + "title: like bug.py", False),
        ("files: [not finished", False),
    ],
    ids=["as its probe", "through its folder", "unfinished", "only mentioned", "unfinished and unrelated"],
)
def test_a_file_is_shared_if_another_recipe_may_use_it(desk, other_recipe, expected):
    desk.write("recipes/own.py", "print(1)")
    desk.write("recipes/other.yaml", other_recipe)
    assert is_used_by_another_recipe(desk.recipe(), "bug.py") == expected

from dataclasses import replace
from pathlib import Path

import pytest

from harness import InputError
from harness.recipes import load_recipe
from harness.shrinking.saving import check_savable, save_shrunk

RECIPE = "probe: bug.py\nmatrix: {widget: '1'}\nsymptom: {raises: ValueError}\n"
LONG = "spare = 1\nf()\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bug.py").write_text(LONG)


def written(text=RECIPE, name="bug.yaml"):
    Path(name).write_text(text)
    return load_recipe(name)


def with_short_probe(recipe):
    return replace(recipe, files={"bug.py": b"f()\n"})


def with_pins(recipe, *packages):
    pins = {package: recipe.spec.pins[package] for package in packages}
    return replace(recipe, spec=recipe.spec.model_copy(update={"pins": pins}))


def test_the_probe_is_replaced_and_the_old_one_is_kept():
    recipe = written()
    save_shrunk(original=recipe, shrunk=with_short_probe(recipe))
    assert (Path("bug.py").read_text(), Path("bug.py.original").read_text()) == ("f()\n", LONG)


def test_nothing_is_written_if_nothing_was_cut():
    recipe = written()
    assert save_shrunk(original=recipe, shrunk=recipe) == []
    assert not Path("bug.py.original").exists()


def test_a_probe_that_another_recipe_uses_is_saved_under_an_unused_name():
    written(name="other.yaml")
    Path("bug_small.py").write_text("mine")
    recipe = written()
    save_shrunk(original=recipe, shrunk=with_short_probe(recipe))
    assert load_recipe("bug.yaml").files == {"bug_small_2.py": b"f()\n"}
    assert (Path("bug.py").read_text(), Path("bug_small.py").read_text()) == (LONG, "mine")


def test_an_unneeded_pin_is_removed_with_its_line():
    recipe = written(RECIPE + "pins:\n  numpy: '2'  # needed\n  rich: '13'\n")
    save_shrunk(original=recipe, shrunk=with_pins(recipe, "numpy"))
    assert Path("bug.yaml").read_text() == RECIPE + "pins:\n  numpy: '2'  # needed\n"


def test_a_pin_that_shares_its_line_stays():
    text = RECIPE + "pins: {numpy: '2', rich: '13'}\n"
    recipe = written(text)
    save_shrunk(original=recipe, shrunk=with_pins(recipe, "numpy"))
    assert Path("bug.yaml").read_text() == text


def test_a_recipe_that_was_edited_meanwhile_is_not_rewritten():
    recipe = written(RECIPE + "pins:\n  numpy: '2'\n  rich: '13'\n")
    Path("bug.yaml").write_text("edited")
    save_shrunk(original=recipe, shrunk=with_pins(recipe, "numpy"))
    assert Path("bug.yaml").read_text() == "edited"


def test_a_probe_inside_the_recipe_cannot_be_saved():
    with pytest.raises(InputError, match="a file of its own"):
        check_savable(written(RECIPE + "files: {bug.py: 'f()'}\n"))


def test_a_shared_probe_that_another_file_imports_cannot_be_saved():
    written(name="other.yaml")
    Path("helper.py").write_text("import bug\n")
    with pytest.raises(InputError, match=r"helper\.py imports it"):
        check_savable(written(RECIPE + "files: [helper.py]\n"))

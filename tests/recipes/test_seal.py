from pathlib import Path

import pytest

from harness.base.model.ruling import PROBE_FROM_REPORT
from harness.recipes import parse_recipe, seal

TEXT = b"probe: bug.py\nmatrix: {widget: '1'}\nsymptom: {raises: KeyError}\n"
PROBE = b"print(1)\n"
SEALED = seal.add_seal(TEXT, PROBE)


def parse(text, probe=PROBE):
    return parse_recipe(text, Path("bug.yaml"), {"bug.py": probe})


def test_the_seal_is_the_one_that_saved_recipes_have():
    first_line = b"# Drafted by repro-harness (f6702d9a). Edit this or its probe, and `triage` leaves both alone.\n"
    assert first_line + TEXT == SEALED


def test_other_line_endings_are_not_an_edit():
    assert seal.is_unedited_draft(parse(SEALED.replace(b"\n", b"\r\n"), PROBE.replace(b"\n", b"\r\n")))


@pytest.mark.parametrize(("text", "probe"), [(TEXT, PROBE), (SEALED + b"runs: 5\n", PROBE), (SEALED, b"print(2)\n")])
def test_an_edit_of_the_recipe_or_its_probe_is_noticed(text, probe):
    assert not seal.is_unedited_draft(parse(text, probe))


def test_a_draft_of_the_reports_own_code_has_no_digest_of_its_own():
    assert seal.probe_digest(parse(SEALED)) == PROBE_FROM_REPORT


@pytest.mark.parametrize("key", [b"supplied: true\n", b"written_by: a-model\n"])
def test_a_draft_with_somebody_elses_probe_has_the_digest_of_that_probe(key):
    assert seal.probe_digest(parse(seal.add_seal(TEXT + key, PROBE))) == seal.probe_digest(parse(TEXT))


def test_the_digest_changes_with_the_probe_and_the_symptom_but_not_with_the_versions():
    original = seal.probe_digest(parse(TEXT))
    assert seal.probe_digest(parse(TEXT.replace(b"'1'", b"'2'"))) == original
    assert seal.probe_digest(parse(TEXT.replace(b"KeyError", b"OSError"))) != original
    assert seal.probe_digest(parse(TEXT, b"print(2)\n")) != original

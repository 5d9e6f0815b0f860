from dataclasses import replace

import pytest
from support.made_up import entry, evidence, raised, returned, run

from harness.judge.outdated import is_outdated
from harness.model.record import RULES
from harness.recipe.load import load_recipe

THREAD = "Exception in thread Thread-1:\nTraceback (most recent call last):\nValueError: boom"


@pytest.mark.parametrize(
    ("symptom", "observed", "outdated"),
    [
        ({"raises": "ValueError"}, run(returned(), result="clean"), False),
        ({"raises": "ValueError"}, run(raised(), result="symptom"), False),
        ({"raises": "ValueError"}, run(returned(stderr=THREAD), result="clean"), True),
        ({"output": "odd"}, run(returned(stderr=THREAD), result="clean"), False),
        ({"raises": "ValueError"}, run(raised(message="Network is unreachable"), result="symptom"), True),
        ({"signal": "SIGSEGV"}, run(returned(note="SIGSEGV while the interpreter shut down"), result="clean"), True),
        ({"output": "odd"}, run(returned(stderr="OK (skipped=1)"), result="clean"), True),
        ({"output": "odd"}, run(returned(stderr="bug.py:2: UserWarning: x\n  f('odd')"), result="symptom"), True),
        ({"output": "odd"}, run(returned(stdout="odd"), result="symptom"), False),
    ],
)
def test_an_earlier_entry_is_stale_only_if_a_corrected_rule_touches_it(desk, symptom, observed, outdated):
    recipe, old = load_recipe(desk.recipe(symptom=symptom)), entry(1, "G", evidence=evidence(observed))
    assert is_outdated(old, recipe) == outdated
    assert not is_outdated(replace(old, evidence=replace(old.evidence, rules=RULES)), recipe)

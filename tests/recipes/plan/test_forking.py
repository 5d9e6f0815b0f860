from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.recipes import parse_recipe, plan
from harness.recipes.plan import forking


def planned(source, keys="launcher: torchrun:2", symptom="{raises: E}"):
    text = f"probe: bug.py\nmatrix: {{widget: '1'}}\nsymptom: {symptom}\nfiles: {{helper.py: ''}}\n{keys}"
    recipe = parse_recipe(text.encode(), Path("bug.yaml"), {"bug.py": source.encode()})
    (cell,) = plan.matrix_cells(recipe.without_releases(), lambda name: {}, "x86_64")
    return recipe, cell, plan.trial_for(recipe, cell)


@pytest.mark.parametrize(
    ("source", "imports"),
    [
        ("import os\nimport torch\nimport torch.nn as nn", [[], ["torch"], ["torch.nn"]]),
        ("'A docstring'\nfrom torch.nn import Linear", [[], ["torch", "torch.nn", "torch.nn:Linear"]]),
        ("import os\nos.environ['A'] = '1'\nimport torch", [[]]),
        ("import torch\nimport helper\nimport numpy", [["torch"]]),
        ("import torch\nfrom . import other", [["torch"]]),
        ("try:\n    import torch\nexcept ImportError:\n    pass", []),
    ],
)
def test_only_the_imports_at_the_top_of_a_probe_are_preloaded(source, imports):
    recipe, _, trial = planned(source)
    assert forking.leading_imports(recipe, trial) == imports


@pytest.mark.parametrize(
    ("keys", "symptom", "megabytes", "variant", "expected"),
    [
        ("launcher: torchrun:2", "{raises: E}", 0, "cpu", True),
        ("", "{raises: E}", 20, "cpu", True),
        ("", "{raises: E}", 1, "cpu", False),
        ("", "{raises: E}", 20, "cuda", False),
        ("", "{out_of: memory}", 20, "cpu", False),
        ("", "{warns: W}", 20, "cpu", False),
        ("", "{slower: 2, than: '0.9'}", 20, "cpu", False),
        ("env: {PYTHONHASHSEED: '1'}", "{raises: E}", 20, "cpu", False),
        ("limits: {pids: 100}", "{raises: E}", 20, "cpu", False),
        ("services: [redis]", "{raises: E}", 20, "cpu", False),
    ],
)
def test_runs_are_forked_only_where_that_helps_and_means_the_same(keys, symptom, megabytes, variant, expected):
    recipe, cell, trial = planned("import widget", keys, symptom)
    lock = SimpleNamespace(variant=variant, wheels=[SimpleNamespace(size=megabytes << 20)])
    assert forking.may_fork(recipe, trial, lock, plan.sandbox_for(recipe, cell, trial)) == expected

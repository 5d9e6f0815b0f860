"""Find the smallest probe that keeps a recipe's bug, and turn it into a regression test."""

from pathlib import Path

from harness.pipeline.runner import working_on
from harness.pipeline.session import Options, Session
from harness.recipes import load_recipe
from harness.shrinking.shrink import USUAL_BUDGET, ShrinkResult, shrink_with


def shrink(
    recipe: str | Path,
    options: Options | None = None,
    *,
    save: bool = False,
    test: bool = False,
    budget: float = USUAL_BUDGET,
) -> ShrinkResult:
    """Find the smallest probe that keeps a recipe's bug.

    After `budget` seconds, the smallest probe so far is confirmed and returned. After Ctrl-C, it is returned without
    being confirmed.
    """
    with Session(options or Options()) as session, working_on(session, load_recipe(recipe)) as runner:
        return shrink_with(runner, save=save, test=test, budget=budget)

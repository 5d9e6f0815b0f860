"""Find the smallest probe that keeps a recipe's bug, and turn it into a regression test."""

from pathlib import Path

from harness.pipeline.runner import open_results_runner
from harness.pipeline.session import Options, Session
from harness.recipes import load_recipe
from harness.shrinking.shrink import DEFAULT_BUDGET_SECONDS, ShrinkResult, shrink_with_runner


def shrink(
    recipe: str | Path,
    options: Options | None = None,
    *,
    save: bool = False,
    test: bool = False,
    budget: float = DEFAULT_BUDGET_SECONDS,
) -> ShrinkResult:
    """Find the smallest probe that keeps a recipe's bug.

    After `budget` seconds, the smallest probe so far is confirmed and returned. After Ctrl-C, it is returned without
    being confirmed.
    """
    with Session(options or Options()) as session, open_results_runner(session, load_recipe(recipe)) as runner:
        return shrink_with_runner(runner, save=save, test=test, budget=budget)

"""Delta debugging over cuts: try large groups first, then halves, with several attempts side by side."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from harness.recipes.syntax.names import undefined_names
from harness.recipes.syntax.statements import split, tree_of

from .cuts import Cut, Cutter, Source, applied


def _undefined(text: str) -> set[str]:
    return set(undefined_names([code for code, _ in split(text)]))


class Reducer:
    def __init__(self, text: str, keeps_bug: Callable[[str], bool], width: int, protected: Collection[str]) -> None:
        self.history = [text]
        """The texts that were seen to keep the bug, each smaller than the one before."""
        self._keeps_bug, self._width, self._protected = keeps_bug, width, protected
        self._is_python, self._undefined = bool(tree_of(text)), _undefined(text)
        self._failed: set[str] = set()

    @property
    def source(self) -> Source:
        return Source(self.history[-1], self._protected)

    def _is_worth_a_run(self, text: str) -> bool:
        if text in self._failed or not text.strip() or len(text) >= len(self.history[-1]):
            return False
        return not self._is_python or (bool(tree_of(text)) and _undefined(text) <= self._undefined)

    def attempt(self, groups: Sequence[Sequence[Cut]]) -> int | None:
        """Apply the first group of cuts that keeps the bug, and say which that was."""
        texts = ((position, applied(self.history[-1], cuts)) for position, cuts in enumerate(groups))
        worthy = ((position, text) for position, text in texts if self._is_worth_a_run(text))
        pool = ThreadPoolExecutor(self._width)
        try:
            while batch := [pair for _, pair in zip(range(self._width), worthy, strict=False)]:
                results = list(pool.map(self._keeps_bug, [text for _, text in batch]))
                self._failed.update(text for (_, text), keeps in zip(batch, results, strict=True) if not keeps)
                if True in results:
                    position, text = batch[results.index(True)]
                    self.history.append(text)
                    return position
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return None

    def _sweep(self, kind: Cutter) -> None:
        """Make the cuts of one kind, from the end, since a later statement is seldom needed by an earlier one."""
        size = len(kind(self.source))
        while size:
            passed = 0
            while cuts := kind(self.source)[::-1][passed:]:
                found = self.attempt([cuts[start : start + size] for start in range(0, len(cuts), size)])
                if found is None:
                    break
                passed += found * size
            size = min(size, len(kind(self.source))) // 2 or int(size > 1)

    def reduce(self, kinds: Sequence[Cutter]) -> None:
        """Cut until no cut of any kind keeps the bug."""
        known = 0
        while len(self.history) > known:
            known = len(self.history)
            for kind in kinds:
                self._sweep(kind)

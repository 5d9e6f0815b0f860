"""Delta debugging over cuts: try large groups of cuts first and then smaller ones, several attempts in parallel.

Existing reducers do not fit. picire cuts lines and characters, and shrinkray needs Python 3.12 and reformats what it
keeps. This one cuts by syntax, and skips a cut that would leave a name undefined without running it.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from harness.recipes.syntax.names import undefined_names
from harness.recipes.syntax.statements import split_statements, tree_of

from .cuts import Cut, Cutter, Source, apply_cuts


def _undefined_in(text: str) -> set[str]:
    return set(undefined_names([code for code, _ in split_statements(text)]))


class Reducer:
    """Makes a text smaller for as long as a predicate holds.

    `keeps_bug` is called from up to `workers` threads at once. The functions in `protected` are not cut. For example:

        reducer = Reducer(text, lambda text: "KeyError" in run(text), workers=2, protected=())
        reducer.reduce(cuts.PYTHON_CUTTERS)
        smallest = reducer.history[-1]
    """

    def __init__(self, text: str, keeps_bug: Callable[[str], bool], workers: int, protected: Collection[str]) -> None:
        self.history = [text]
        """The texts that kept the bug, each smaller than the one before."""
        self._keeps_bug = keeps_bug
        self._workers = workers
        self._protected = protected
        self._is_python = bool(tree_of(text))
        self._undefined_at_start = _undefined_in(text)
        self._rejected: set[str] = set()

    @property
    def source(self) -> Source:
        """The smallest text so far, parsed."""
        return Source(self.history[-1], self._protected)

    def _is_worth_running(self, text: str) -> bool:
        """Say whether a text is new and smaller and, if it is Python, still valid and without new undefined names."""
        if text in self._rejected or not text.strip() or len(text) >= len(self.history[-1]):
            return False
        if not self._is_python:
            return True
        return bool(tree_of(text)) and _undefined_in(text) <= self._undefined_at_start

    def _texts_worth_running(self, groups: Sequence[Sequence[Cut]]) -> Iterator[tuple[int, str]]:
        for position, cuts in enumerate(groups):
            text = apply_cuts(self.history[-1], cuts)
            if self._is_worth_running(text):
                yield position, text

    def apply_first(self, groups: Sequence[Sequence[Cut]]) -> int | None:
        """Apply the first group of cuts that keeps the bug, and return its position. Return None if none does."""
        pending = self._texts_worth_running(groups)
        pool = ThreadPoolExecutor(self._workers)
        try:
            while batch := list(islice(pending, self._workers)):
                texts = [text for _, text in batch]
                results = list(pool.map(self._keeps_bug, texts))
                self._rejected.update(text for text, keeps_bug in zip(texts, results, strict=True) if not keeps_bug)
                if True in results:
                    position, text = batch[results.index(True)]
                    self.history.append(text)
                    return position
        finally:
            # After Ctrl-C, do not wait for the attempts that are still running.
            pool.shutdown(wait=False, cancel_futures=True)
        return None

    def _apply_in_groups(self, cutter: Cutter, size: int) -> None:
        """Try each group of `size` cuts once. Start at the end, since earlier statements seldom need later ones."""
        skipped = 0
        while True:
            # Each success changes the text, so the cuts are proposed again.
            cuts = cutter(self.source)[::-1][skipped:]
            if not cuts:
                return
            applied = self.apply_first([cuts[start : start + size] for start in range(0, len(cuts), size)])
            if applied is None:
                return
            skipped += applied * size

    def _sweep(self, cutter: Cutter) -> None:
        """Try all the cuts of one kind together, then in groups of half the size, and at last one by one."""
        size = len(cutter(self.source))
        while size:
            self._apply_in_groups(cutter, size)
            if size == 1:
                return
            remaining = len(cutter(self.source))
            size = max(1, min(size, remaining) // 2)

    def reduce(self, cutters: Sequence[Cutter]) -> None:
        """Cut until no cut of any kind keeps the bug."""
        while True:
            before = self.history[-1]
            for cutter in cutters:
                self._sweep(cutter)
            if self.history[-1] == before:
                return

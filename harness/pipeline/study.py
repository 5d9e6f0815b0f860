"""A recipe at work: its record, its locks and its subject's releases, brought up to date with one another."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from .. import plan
from ..errors import InputError
from ..ledger.locks import LockFolder
from ..ledger.records import Ledger
from ..locks.cells import CellLocks
from ..locks.locker import Locker
from ..model.cell import Cell
from ..model.record import Entry, Record
from ..model.release import Release
from ..model.values import timestamp
from ..recipe import Recipe
from ..recipe.spelling import bare
from ..reports import results_folder
from ..text import count
from .about import about
from .session import Session


class Study:
    def __init__(self, session: Session, recipe: Recipe) -> None:
        self.session, self.recipe = session, recipe
        sources, folder = session.sources, Path(session.options.results, recipe.name)
        self.ledger = Ledger(folder, Record(recipe=recipe.name, subject=recipe.subject))
        self.saved_locks = LockFolder(folder / "locks")
        locker = Locker(self.saved_locks, sources, session.resolver, session.options.relock)
        self.locks = CellLocks(recipe, locker, sources.index.releases)
        self.runs = session.options.runs or recipe.spec.runs

    @property
    def releases(self) -> dict[Version, Release]:
        return self.session.sources.index.releases(self.recipe.subject)

    def release(self, wanted: str) -> str:
        """A release of the subject that the user typed, spelled as the index does."""
        with suppress(InvalidVersion, KeyError, ValueError):
            version = plan.newest(self.releases) if wanted == "latest" else Version(wanted.removeprefix("=="))
            return self.releases[version].version
        raise InputError(f"the package index has no release {wanted} of {self.recipe.subject}")

    @cached_property
    def final_releases(self) -> list[str]:
        return [release.version for version, release in self.releases.items() if not version.is_prerelease]

    @cached_property
    def planned(self) -> list[Cell]:
        """The recipe's matrix."""
        cells = plan.matrix(self.recipe, self.session.sources.index.releases, "")
        arch = self.session.executor.arch
        return [cell.but(arch=arch) for cell in cells]

    @cached_property
    def series(self) -> dict[Hashable, Cell]:
        """One cell of each series of the matrix."""
        return {cell.series: cell for cell in self.planned}

    @cached_property
    def _planned_series(self) -> set[Hashable]:
        return {cell.but(arch="").series for cell in self.planned}

    def plans(self, cell: Cell) -> bool:
        """Whether the recipe has this cell's series, on whatever architecture."""
        return cell.but(arch="").series in self._planned_series

    def check_recipe(self) -> None:
        """Raises InputError if it names a package or a range that the index does not have."""
        plan.matrix(self.recipe, self.session.sources.index.releases, "")
        spec = self.recipe.spec
        named: list[tuple[tuple[str, ...], str]] = [(("pins", name), name) for name in spec.pins]
        named += [(("controls",), name) for control in spec.controls for name in control.pins]
        named += [(("workarounds", title), name) for title, change in spec.workarounds.items() for name in change.pins]
        for location, name in named:
            if not self.session.sources.index.knows(bare(name)):
                raise self.recipe.error(location, f'the package index has no package "{bare(name)}"')

    def blank_entry(self, cell: Cell) -> Entry:
        release = self.releases.get(cell.order)
        return Entry(
            **cell.axes(),
            detail="not finished",
            yanked=bool(release and release.yanked),
            planned=self.plans(cell),
            when=timestamp(),
            fingerprint=plan.fingerprint(self.recipe, cell),
        )

    def prefer_saved_bases(self) -> None:
        """New locks then share the base of the saved ones, and with it the image that holds torch."""
        ran = [entry for entry in self.ledger.record.cells if entry.evidence and not self.session.options.relock]
        for entry in {
            (entry.python, entry.arch): entry for entry in sorted(ran, key=lambda entry: entry.when)
        }.values():
            if entry.evidence and self.saved_locks.has(entry.evidence.lock):
                self.session.sources.bases.prefer(self.saved_locks.read(entry.evidence.lock).base)

    def open(self) -> None:
        """Before the first run: mark what the recipe has outdated, and retire what it can no longer run."""
        self.check_recipe()
        fingerprints: dict[object, str] = {}

        def review(entry: Entry) -> Entry | None:
            if not plan.belongs(self.recipe, entry):
                return None
            if (kind := (entry.series, entry.workaround)) not in fingerprints:
                fingerprints[kind] = plan.fingerprint(self.recipe, entry)
            stale, planned = entry.stale or entry.recipe_part != fingerprints[kind], self.plans(entry)
            return (
                entry
                if (stale, planned) == (entry.stale, entry.planned)
                else replace(entry, stale=stale, planned=planned)
            )

        before = self.ledger.record
        same_subject = before.subject == self.recipe.subject
        self.ledger.revise(
            review,
            subject=self.recipe.subject,
            about=about(self.recipe),
            releases=tuple(self.final_releases),
            seen_releases=(same_subject and before.seen_releases) or tuple(self.final_releases),
        )
        self._say_what_was_displaced(before)
        self.prefer_saved_bases()

    def _say_what_was_displaced(self, before: Record) -> None:
        folder, notice = self.ledger.folder, self.session.progress.notice
        other = before.about.path
        with suppress(OSError, ValueError):
            if other and not self.recipe.path.samefile(other):
                advice = "To keep two recipes apart, rename one or use --results"
                notice(f"{folder} held the results of {other}, and now gets those of {self.recipe.path}. {advice}.")
        if retired := sum(entry.was_run and not self.ledger.get(entry) for entry in before.cells):
            notice(f"The recipe no longer has {count(retired, 'cell')} of {folder}; the record's history keeps them.")

    def saw(self, versions: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted({*self.ledger.record.seen_releases, *versions}, key=Version))

    def close(self, seen: Iterable[str] = (), **head: Any) -> Record:
        """Fold in the journal, and draw the table."""
        self.ledger.revise(checked=timestamp(), seen_releases=self.saw(seen), **head)
        with self.ledger.locked():
            record = self.ledger.record
            results_folder.write_table(self.ledger.folder, record)
        return record

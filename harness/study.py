"""A recipe at work: its record, its locks and its subject's releases, brought up to date with one another."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from . import plan, symptoms
from .cell import Cell
from .errors import InputError, Untestable
from .ledger import Ledger
from .packages.index import Release
from .packages.lock import Lock, LockFolder
from .packages.locker import Locker
from .plan import Trial
from .recipe import Recipe
from .recipe.spelling import bare
from .record import About, Entry, Record
from .reports import results_folder
from .session import Session
from .text import count
from .values import timestamp

_LARGEST_QUOTED = 64 << 10


def _quotable(content: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig") if len(content) <= _LARGEST_QUOTED and b"\0" not in content else None
    return None


def about(recipe: Recipe) -> About:
    spec, path, here = recipe.spec, recipe.path.resolve(), Path.cwd()
    probes = {recipe.probe_of(change).file for change in (None, *spec.controls, *spec.workarounds.values())}
    small = sum(map(len, recipe.files.values())) <= _LARGEST_QUOTED
    return About(
        title=spec.title,
        source=spec.source,
        cause=spec.cause,
        notes=spec.notes,
        unconfirmed=spec.unconfirmed,
        symptoms=tuple(map(symptoms.in_words, spec.symptom)),
        hangs=any(symptom.hangs for symptom in spec.symptom),
        warns=any(symptom.warns for symptom in spec.symptom),
        workarounds=tuple(spec.workarounds),
        launchers=spec.launcher,
        # Below the root or the home folder's parent, a relative path would still give away the user's name.
        path=path.relative_to(here).as_posix()
        if path.is_relative_to(here) and here not in Path.home().parents
        else None,
        files={name: _quotable(content) if small or name in probes else None for name, content in recipe.files.items()},
    )


class Study:
    def __init__(self, session: Session, recipe: Recipe) -> None:
        self.session, self.recipe = session, recipe
        sources, folder = session.sources, Path(session.options.results, recipe.name)
        self.ledger = Ledger(folder, Record(recipe=recipe.name, subject=recipe.subject))
        self.locks = LockFolder(folder / "locks")
        self.locker = Locker(self.locks, sources, session.options.relock)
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

    def check_pins(self) -> None:
        spec = self.recipe.spec
        named: list[tuple[tuple[str, ...], str]] = [(("pins", name), name) for name in spec.pins]
        named += [(("controls",), name) for control in spec.controls for name in control.pins]
        named += [(("workarounds", title), name) for title, change in spec.workarounds.items() for name in change.pins]
        for location, name in named:
            if not self.session.sources.index.knows(bare(name)):
                raise self.recipe.error(location, f'the package index has no package "{bare(name)}"')

    def check_gpus(self, cell: Cell) -> None:
        """Raises Untestable unless the probe and each control can have a GPU for every rank."""
        if cell.variant == "cuda":
            trials = [plan.trial(self.recipe, cell), *(trial for _, trial in plan.controls(self.recipe, cell))]
            if why := self.session.executor.lacks_gpus(max(trial.ranks for trial in trials)):
                raise Untestable("no-gpu", why)

    def lock(self, cell: Cell, what: Trial | None = None) -> Lock:
        """Raises Untestable if the cell cannot exist."""
        what = what or plan.trial(self.recipe, cell)
        request = plan.request(self.recipe, cell, what, self.session.sources.index.releases)
        if what.pins:
            # Other pins must not bring another day's dependencies with them.
            request = replace(request, cutoff=self.lock(cell.but(workaround=None)).cutoff)
        return self.locker.lock(request)

    def prefer_saved_bases(self) -> None:
        """New locks then share the base of the saved ones, and with it the image that holds torch."""
        ran = [entry for entry in self.ledger.record.cells if entry.evidence and not self.session.options.relock]
        for entry in {
            (entry.python, entry.arch): entry for entry in sorted(ran, key=lambda entry: entry.when)
        }.values():
            if entry.evidence and self.locks.has(entry.evidence.lock):
                self.session.sources.bases.prefer(self.locks.read(entry.evidence.lock).base)

    def open(self) -> None:
        """Before the first run: mark what the recipe has outdated, and retire what it can no longer run."""
        self.planned  # noqa: B018
        self.check_pins()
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

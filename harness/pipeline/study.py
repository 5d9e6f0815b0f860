"""A recipe at work: its record, its locks and its subject's releases, brought up to date with one another."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from .. import plan
from ..builds.builder import Builds
from ..errors import InputError, Untestable
from ..inputs.supply import Supply
from ..judge.outdated import is_outdated
from ..ledger.locks import LockFolder
from ..ledger.records import Ledger
from ..locks.cells import CellLocks
from ..locks.locker import Locker
from ..locks.resolve import Resolver
from ..locks.uv import Uv
from ..model.cell import Cell
from ..model.commits import CommitSearch
from ..model.record import Entry, Record
from ..model.release import Release
from ..model.values import timestamp
from ..model.verdict import Verdict
from ..pages import results_folder
from ..recipe import Recipe
from ..recipe.spelling import bare
from ..text import count
from .about import about, check_owner
from .session import Session


class Study:
    def __init__(self, session: Session, recipe: Recipe, part: str = "") -> None:
        """`part` names a folder within the recipe's results, for cells that are kept apart from its record."""
        self.session, self.recipe = session, recipe
        sources, folder = session.sources, Path(session.options.results, recipe.name)
        self.ledger = Ledger(folder / part, Record(recipe=recipe.name, subject=recipe.subject))
        self.saved_locks = LockFolder(folder / part / "locks")
        self.builds = Builds(sources, lambda: session.executor, lambda request: self.locks.locker.lock(request))
        resolver = Resolver(sources.index, Uv(sources), self.builds)
        locker = Locker(
            LockFolder(folder / "locks") if part else self.saved_locks, sources, resolver, session.options.relock
        )
        self.locks: CellLocks = CellLocks(recipe, locker, sources.index.releases, lambda: self.planned)
        self.supply = Supply(
            recipe.spec.inputs, folder / "locks", sources, session.options.consent, session.options.relock
        )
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

    def can_run(self, cell: Cell) -> bool:
        """Whether the recipe has this cell's series, for this machine."""
        return cell.series in self.series and (cell.variant == "cpu" or not self.session.executor.lacks_gpus(1))

    def _check_system(self) -> None:
        try:
            if self.recipe.spec.system and not self.ledger.exists:
                self.session.sources.system.solve(self.recipe.system_packages, self.session.executor.arch)
        except Untestable as cause:
            raise self.recipe.error(("system",), cause.detail) from None

    def check_recipe(self) -> None:
        """Raises InputError if it names a package or a range that the index does not have."""
        plan.matrix(self.recipe, self.session.sources.index.releases, "")
        spec = self.recipe.spec
        named: list[tuple[tuple[str, ...], str]] = [(("pins", name), name) for name in spec.pins]
        named += [(("controls",), name) for control in spec.controls for name in control.pins]
        named += [(("workarounds", title), name) for title, change in spec.workarounds.items() for name in change.pins]
        self._check_system()
        wanted = [("symptom", self.recipe.subject, spec.compares.than)] if spec.compares else []
        for name, versions in spec.prepare.with_.items() if spec.prepare else ():
            wanted += [("prepare", bare(name), version) for version in versions]
        for key, name, version in wanted:
            if Version(str(version)) not in self.session.sources.index.releases(name):
                raise self.recipe.error((key,), f"the package index has no release {version} of {name}")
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
                self.session.sources.bases.prefer(entry.python, self.saved_locks.read(entry.evidence.lock).base)

    def is_misjudged(self, entry: Entry) -> bool:
        """Whether an earlier release's rules gave it a verdict that today's might not."""
        earlier = self.ledger.earlier_sighting(entry) if entry.verdict == Verdict.NOT_REPRODUCED else None
        return is_outdated(entry, self.recipe) or bool(earlier and not is_outdated(earlier, self.recipe))

    def _had_other_inputs(self, entry: Entry) -> bool:
        if not self.recipe.spec.inputs or not entry.evidence or not self.saved_locks.has(entry.evidence.lock):
            return False
        lock = self.saved_locks.read(entry.evidence.lock)
        return self.supply.added_to(lock).id != lock.id

    def _with_dependencies(self, entry: Entry) -> Entry:
        """Earlier releases did not keep this in the entry."""
        proof = entry.evidence
        if not proof or proof.dependencies or not self.saved_locks.has(proof.lock):
            return entry
        return replace(entry, evidence=replace(proof, dependencies=self.saved_locks.read(proof.lock).dependencies))

    def _stands(self, search: CommitSearch) -> bool:
        return plan.belongs(self.recipe, search.series) and search.recipe_part == plan.fingerprint(
            self.recipe, search.series
        )

    def open(self) -> None:
        """Before the first run: mark what is outdated, and retire what the recipe can no longer run."""
        self.check_recipe()
        before, fingerprints = self.ledger.record, dict[Hashable, str]()
        if self.ledger.exists:
            check_owner(before, self.recipe, self.ledger.folder)
        if self.recipe.spec.inputs and self.session.options.scheduler:
            raise self.recipe.error(
                ("inputs",), "--scheduler cannot carry `inputs` to its workers; run it on this machine"
            )
        self.supply.save()

        def review(entry: Entry) -> Entry | None:
            if not plan.belongs(self.recipe, entry):
                return None
            if (kind := (entry.series, entry.workaround)) not in fingerprints:
                fingerprints[kind] = plan.fingerprint(self.recipe, entry)
            stale = (
                entry.stale
                or entry.recipe_part != fingerprints[kind]
                or self.is_misjudged(entry)
                or self._had_other_inputs(entry)
            )
            yanked = self.releases[entry.order].yanked if entry.order in self.releases else entry.yanked
            return replace(self._with_dependencies(entry), stale=stale, planned=self.plans(entry), yanked=yanked)

        finals = [release for version, release in self.releases.items() if not version.is_prerelease]
        seen = before.seen_releases if before.subject == self.recipe.subject else ()
        self.ledger.revise(
            review,
            subject=self.recipe.subject,
            about=about(self.recipe),
            commits=tuple(filter(self._stands, before.commits)),
            releases=tuple(self.final_releases),
            published={release.version: timestamp(release.published) for release in finals if release.published},
            yanked=tuple(release.version for release in self.releases.values() if release.yanked),
            seen_releases=seen or tuple(self.final_releases),
        )
        if retired := sum(entry.was_run and not self.ledger.get(entry) for entry in before.cells):
            self.session.progress.notice(
                f"The recipe no longer has {count(retired, 'cell')} of {self.ledger.folder}; its history keeps them."
            )
        self.prefer_saved_bases()

    def saw(self, versions: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted({*self.ledger.record.seen_releases, *versions}, key=Version))

    def close(self, seen: Iterable[str] = (), **head: Any) -> Record:
        """Fold in the journal, and draw the table."""
        self.ledger.revise(checked=timestamp(), seen_releases=self.saw(seen), **head)
        with self.ledger.locked():
            record = self.ledger.record
            results_folder.write_table(self.ledger.folder, record, self.session.progress)
        return record

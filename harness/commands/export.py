"""Write a folder that reproduces one cell with Docker alone."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.base.errors import InputError
from harness.base.host.cache import in_memory_file
from harness.base.host.disk import write_atomically
from harness.base.model.lock import Lock
from harness.base.text import count, format_size
from harness.containers.engines import archive
from harness.containers.executors.job import recipe_step, shell_request
from harness.containers.images.builder import input_files
from harness.containers.images.layout import program_files, watcher_hook
from harness.inside.events import PROGRAMS
from harness.pipeline.cell_selection import CellSelector, SelectedCell, select_cell
from harness.pipeline.recipe_summary import summarise_recipe
from harness.pipeline.session import Options, Session
from harness.recipes import Recipe, load_recipe, plan
from harness.results.pages.bundle import DRIVER, Bundle
from harness.results.pages.runs import flaky_hash_seed
from harness.sources.bases.official import ADDED_LIBRARY
from harness.sources.clients import Sources

_PARALLEL_DOWNLOADS = 4
# How a script and a Linux binary begin.
_EXECUTABLE_HEADERS = (b"#!", b"\x7fELF")


def export(
    recipe: str | Path, selector: CellSelector, options: Options, *, to: str | Path | None = None, wheels: bool = True
) -> tuple[Path, Bundle]:
    """Write a folder that reproduces one cell. If anything fails, the folder gets none of the files.

    With `wheels`, the published wheels are downloaded into the folder too.
    """
    loaded = load_recipe(recipe)
    with Session(options) as session:
        selected = select_cell(session, loaded, selector)
        if selected.lacks_inputs:
            raise loaded.error(
                ("inputs",), "the files that the probe needs are not known yet; run `repro matrix` first"
            )
        folder = Path(to or f"{loaded.name}-{selected.cell.version}")
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists and is not an empty folder; name another with --to")
        bundle = _make_bundle(session, loaded, selected)

        parent = folder.resolve().parent
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=parent) as temporary:
            staging = Path(temporary)
            _write_files(staging, bundle, loaded.files)
            _write_archives(staging, bundle.lock, session.sources)
            _write_built_wheels(staging / "built", bundle.lock, session.sources)
            if wheels:
                _download_wheels(staging / "wheels", bundle.lock, session.sources)
            if bundle.needs_our_programs:
                _write_servers(staging / "servers.tar", session, loaded, selected, bundle)
            folder.mkdir(exist_ok=True)
            for path in staging.iterdir():
                path.rename(folder / path.name)
    return folder, bundle


def _make_bundle(session: Session, recipe: Recipe, selected: SelectedCell) -> Bundle:
    cell = selected.cell
    lock = selected.lock
    trial = plan.trial_for(recipe, cell)
    summary = summarise_recipe(recipe)
    mirror = session.sources.bases.mirror_repository(lock.base)
    sandbox = plan.sandbox_for(recipe, cell, trial, sum(lock.served.values()))
    hash_seed = flaky_hash_seed(selected.entry) if selected.entry else None
    built_files = selected.run_context.builds.build_sdists_of(lock)
    return Bundle(
        cell=cell,
        lock=lock,
        trial=trial,
        sandbox=sandbox,
        hangs=summary.hangs,
        warns=summary.warns,
        hash_seed=hash_seed,
        mirror=mirror,
        built={key: hashlib.sha256(file.content).hexdigest() for key, file in built_files.items()},
    )


def _write_files(folder: Path, bundle: Bundle, probe_files: Mapping[str, bytes]) -> None:
    """Write the probe, the Dockerfile, the requirements and run.sh."""
    files = {f"probe/{name}": content for name, content in probe_files.items()}
    files["Dockerfile"] = bundle.dockerfile.encode()
    files["requirements.txt"] = bundle.requirements.encode()
    files["run.sh"] = f'#!/bin/sh\nset -e\ncd "$(dirname "$0")"\n{bundle.commands}'.encode()
    if bundle.driver:
        files[f"probe/{DRIVER}"] = bundle.driver.encode()
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        # Docker copies modes, and the probe's user must be able to read these files whatever our umask is.
        mode = 0o755 if content.startswith(_EXECUTABLE_HEADERS) else 0o644
        path.chmod(mode)
        for parent in Path(name).parents:
            (folder / parent).chmod(0o755)


def _write_archives(folder: Path, lock: Lock, sources: Sources) -> None:
    """Write what Docker cannot pull: an assembled base or the official one's added libraries, and system packages."""
    if lock.base.kind != "registry":
        write_atomically(folder / "base.tar", archive.stream(sources.bases.files(lock.base)))
    elif lock.base.packages:
        base_files = sources.bases.files(lock.base)
        libraries = [file for file in base_files if file.size and ADDED_LIBRARY.fullmatch(file.name)]
        write_atomically(folder / "libraries.tar", archive.stream(libraries))
    if lock.system:
        write_atomically(folder / "system.tar", archive.stream(sources.system.files(lock.system, lock.base.arch)))


def _write_built_wheels(folder: Path, lock: Lock, sources: Sources) -> None:
    for wheel in lock.wheels:
        if wheel.build:
            folder.mkdir(exist_ok=True)
            sources.store.fetch(wheel, folder)


def _download_wheels(folder: Path, lock: Lock, sources: Sources) -> None:
    published = [wheel for wheel in lock.wheels if not wheel.build]
    total_bytes = sum(sources.store.size(wheel) for wheel in published)
    sources.progress.notice(f"Downloading {format_size(total_bytes)}: {count(len(published), 'wheel')}.")
    folder.mkdir()
    with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
        try:
            list(pool.map(lambda wheel: sources.store.fetch(wheel, folder), published))
        except BaseException:
            # Leaving the pool waits for the other downloads, so they are stopped first.
            sources.stop.set()
            raise


def _write_servers(path: Path, session: Session, recipe: Recipe, selected: SelectedCell, bundle: Bundle) -> None:
    """Write an archive with the inputs, and our programs that serve them, start the services and simulate GPUs."""
    lock = bundle.lock
    server_settings = selected.run_context.inputs.server_settings(lock)
    step = recipe_step(recipe, bundle.cell, bundle.trial, lock, bundle.sandbox, server_settings)
    request = in_memory_file(f"{PROGRAMS[1:]}/shell.json", json.dumps(shell_request(step)))
    inputs = input_files(session.cache, lock)
    write_atomically(path, archive.stream([*program_files(), watcher_hook(lock.base.abi), request, *inputs]))

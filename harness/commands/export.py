"""Write a folder that reproduces one cell with Docker alone."""

import hashlib
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.base.errors import InputError
from harness.base.host.cache import literal
from harness.base.host.disk import write_atomically
from harness.base.text import count, size
from harness.containers.engines import archive
from harness.containers.executors.job import run_step, shell_request
from harness.containers.images.builder import input_files
from harness.containers.images.layout import programs
from harness.inside.events import PROGRAMS
from harness.pipeline.cell_selection import CellSelector, one_cell
from harness.pipeline.recipe_summary import about
from harness.pipeline.session import Options, Session
from harness.recipes import load_recipe, plan
from harness.results.pages.bundle import DRIVER, Bundle
from harness.results.pages.runs import telling_seed
from harness.sources.bases.official import ADDED_LIBRARY
from harness.sources.clients import Sources


def _write(folder: Path, bundle: Bundle, probe: dict[str, bytes], sources: Sources, *, wheels: bool) -> None:
    texts = {
        "Dockerfile": bundle.dockerfile,
        "requirements.txt": bundle.requirements,
        "run.sh": f'#!/bin/sh\nset -e\ncd "$(dirname "$0")"\n{bundle.commands}',
        **({f"probe/{DRIVER}": bundle.driver} if bundle.driver else {}),
    }
    files = {f"probe/{name}": content for name, content in probe.items()}
    for name, content in (files | {name: text.encode() for name, text in texts.items()}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        # Docker copies modes, and the probe's user must be able to read these whatever our umask is.
        (folder / name).chmod(0o755 if content.startswith((b"#!", b"\x7fELF")) else 0o644)
        for parent in Path(name).parents:
            (folder / parent).chmod(0o755)
    lock = bundle.lock
    if lock.base.kind != "registry":
        write_atomically(folder / "base.tar", archive.stream(sources.bases.files(lock.base)))
    elif lock.base.packages:
        libraries = [one for one in sources.bases.files(lock.base) if one.size and ADDED_LIBRARY.fullmatch(one.name)]
        write_atomically(folder / "libraries.tar", archive.stream(libraries))
    if lock.system:
        write_atomically(folder / "system.tar", archive.stream(sources.system.files(lock.system, lock.base.arch)))
    for wheel in (wheel for wheel in lock.wheels if wheel.build):
        (folder / "built").mkdir(exist_ok=True)
        sources.store.fetch(wheel, folder / "built")
    if wheels:
        published = [wheel for wheel in lock.wheels if not wheel.build]
        download = size(sum(map(sources.store.size, published)))
        sources.progress.notice(f"Downloading {download}: {count(len(published), 'wheel')}.")
        (folder / "wheels").mkdir()
        with ThreadPoolExecutor(4) as pool:
            try:
                list(pool.map(lambda wheel: sources.store.fetch(wheel, folder / "wheels"), published))
            except BaseException:
                sources.stop.set()
                raise


def export(
    recipe: str | Path, pick: CellSelector, options: Options, *, to: str | Path | None = None, wheels: bool = True
) -> tuple[Path, Bundle]:
    """Write a folder that reproduces one cell. The folder appears whole or not at all."""
    loaded = load_recipe(recipe)
    with Session(options) as session:
        picked = one_cell(session, loaded, pick)
        cell, lock, run_context = picked.cell, picked.lock, picked.run_context
        if picked.lacks_inputs:
            raise loaded.error(("inputs",), "which files the probe asks for is not known yet; run `repro matrix` first")
        folder = Path(to or f"{loaded.name}-{cell.version}")
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists and is not an empty folder; name another with --to")
        trial, facts, entry = plan.trial(loaded, cell), about(loaded), picked.entry
        mirror = session.sources.bases.mirror(lock.base)
        sandbox, seed = (
            plan.sandbox(loaded, cell, trial, sum(lock.served.values())),
            telling_seed(entry) if entry else None,
        )
        built = {
            key: hashlib.sha256(file.content).hexdigest() for key, file in run_context.builds.wheels_of(lock).items()
        }
        bundle = Bundle(cell, lock, trial, sandbox, facts.hangs, facts.warns, seed, mirror, built)
        folder.resolve().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=folder.resolve().parent) as scratch:
            _write(Path(scratch), bundle, loaded.files, session.sources, wheels=wheels)
            if bundle.has_servers:
                step = run_step(loaded, trial, lock, sandbox, run_context.supply.for_a_run(lock))
                request = json.dumps(shell_request(step))
                served = input_files(session.cache, lock)
                files = [*programs(), literal(f"{PROGRAMS[1:]}/shell.json", request), *served]
                write_atomically(Path(scratch, "servers.tar"), archive.stream(files))
            folder.mkdir(exist_ok=True)
            for item in Path(scratch).iterdir():
                item.rename(folder / item.name)
    return folder, bundle

"""Write what is drawn from records into the results folder."""

from contextlib import suppress
from pathlib import Path

from ..host.disk import walk, write_if_changed
from ..ledger.locks import LockFolder
from ..model.record import Record
from ..recipe.load import SITE_FOLDER
from . import table


def write_table(folder: Path, record: Record) -> None:
    write_if_changed(folder / "README.md", table.markdown(record).encode())


def write_everything(results: Path, records: dict[str, Record]) -> None:
    """The tables, notes, overview and site of these records, each given by the name of its folder."""
    from . import note, overview, site

    lines = {name: overview.Summary.of(name, record) for name, record in records.items()}
    written = set()

    def write_page(name: str, content: bytes) -> None:
        write_if_changed(results / SITE_FOLDER / name, content)
        written.add(name)

    for name, line in lines.items():
        locks = LockFolder(results / name / "locks")
        write_table(results / name, line.record)
        write_if_changed(results / name / overview.NOTE_FILE, note.note(line.record, locks).encode())
        for page, content in site.recipe_files(line, locks):
            write_page(f"{name}/{page}", content)
    write_if_changed(results / "README.md", overview.overview(list(lines.values())).encode())
    for page, content in site.index_files(list(lines.values())):
        write_page(page, content)
    # Pages of cells and recipes that are gone. Files at the top, such as a CNAME, are the user's.
    for name, _ in list(walk(results / SITE_FOLDER)):
        if name not in written and "/" in name and name.endswith((".html", "/badge.svg")):
            (results / SITE_FOLDER / name).unlink()
            with suppress(OSError):
                (results / SITE_FOLDER / name).parent.rmdir()

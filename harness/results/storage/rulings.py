"""Rulings on disk: a small file for each, in ./rulings beside the recipes, so that they can be committed."""

from dataclasses import asdict
from pathlib import Path

import yaml
from packaging.version import InvalidVersion, Version
from pydantic import TypeAdapter, ValidationError

from harness.base.errors import RecordError
from harness.base.host.disk import write_if_changed
from harness.base.model.record import Record
from harness.base.model.ruling import Ruling
from harness.judge.rulings import with_ruling
from harness.recipes.document import Document, Fault, NotAMapping

from .records import RecordStore

_HEADER = "# A maintainer's ruling for repro-harness. Delete this file to take it back.\n"


def ruling_path(name: str) -> Path:
    return Path("rulings", f"{name}.yaml")


def keep_ruling(name: str, ruling: Ruling) -> None:
    given = {key: text for key, text in asdict(ruling).items() if text}
    write_if_changed(ruling_path(name), (_HEADER + yaml.safe_dump(given, sort_keys=False, width=120)).encode())


def read_ruling(name: str) -> Ruling | None:
    """Return the ruling of that name, if there is one. Raises RecordError if its file is damaged."""
    path = ruling_path(name)
    try:
        content = {key.lower(): text for key, text in Document(path.read_bytes()).content.items() if text}
        ruling = TypeAdapter(Ruling).validate_python(content | {"ruling": str(content.get("ruling")).lower()})
        Version(ruling.release or "0")
        return ruling
    except FileNotFoundError:
        return None
    except Fault as fault:
        cause = "it has no keys" if isinstance(fault, NotAMapping) else fault
        raise RecordError(
            f"{path}:{fault.line}: this is not a ruling ({cause}). Correct it, or delete the file"
        ) from None
    except InvalidVersion:
        raise RecordError(f"{path}: release: this is not a version. Correct it, or delete the file") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise RecordError(f"{path}: {first['loc'][0]}: {first['msg']}. Correct it, or delete the file") from None


def ruled_record(folder: Path) -> Record:
    """Read the record in a folder, as the ruling of its name makes it."""
    record = RecordStore(folder).record
    return with_ruling(record, read_ruling(record.recipe))

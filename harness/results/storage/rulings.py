"""Rulings on disk. Each is a small file in ./rulings, beside the recipes, so that it can be committed."""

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
from harness.recipes.document import Document, NotAMapping, ParseError

from .records import RecordStore

_HEADER = "# A maintainer's ruling for repro-harness. Delete this file to take it back.\n"
_ADVICE = "Correct it, or delete the file"


def ruling_path(name: str) -> Path:
    return Path("rulings", f"{name}.yaml")


def write_ruling(name: str, ruling: Ruling) -> None:
    """Write a ruling to its file, without the empty fields."""
    filled_fields = {key: text for key, text in asdict(ruling).items() if text}
    content = _HEADER + yaml.safe_dump(filled_fields, sort_keys=False, width=120)
    write_if_changed(ruling_path(name), content.encode())


def _parse(text: bytes) -> Ruling:
    """Parse a ruling that may have been edited by hand. The case of the keys and of the decision does not matter."""
    content = {key.lower(): field for key, field in Document(text).content.items() if field}
    content["ruling"] = str(content.get("ruling")).lower()
    ruling = TypeAdapter(Ruling).validate_python(content)
    if ruling.release:
        Version(ruling.release)
    return ruling


def read_ruling(name: str) -> Ruling | None:
    """Return the ruling of that name, if there is one. Raises RecordError if its file is damaged."""
    path = ruling_path(name)
    try:
        return _parse(path.read_bytes())
    except FileNotFoundError:
        return None
    except NotAMapping as fault:
        raise RecordError(f"{path}:{fault.line}: this is not a ruling (it has no keys). {_ADVICE}") from None
    except ParseError as fault:
        raise RecordError(f"{path}:{fault.line}: this is not a ruling ({fault}). {_ADVICE}") from None
    except InvalidVersion:
        raise RecordError(f"{path}: release: this is not a version. {_ADVICE}") from None
    except ValidationError as error:
        first_error = error.errors()[0]
        raise RecordError(f"{path}: {first_error['loc'][0]}: {first_error['msg']}. {_ADVICE}") from None


def read_record_with_ruling(folder: Path) -> Record:
    """Read the record in a folder, and apply its ruling if it has one."""
    record = RecordStore(folder).record
    return with_ruling(record, read_ruling(record.recipe))

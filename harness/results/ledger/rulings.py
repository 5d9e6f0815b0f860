"""Rulings on disk: a small file for each, in ./rulings beside the recipes, so that they can be committed."""

from dataclasses import asdict
from pathlib import Path

import yaml
from pydantic import TypeAdapter, ValidationError

from harness.base.errors import RecordError
from harness.base.host.disk import write_if_changed
from harness.base.model.ruling import Ruling
from harness.recipes.document import Document, Fault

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
        return TypeAdapter(Ruling).validate_python(content | {"ruling": str(content.get("ruling")).lower()})
    except FileNotFoundError:
        return None
    except Fault as fault:
        raise RecordError(f"{path}:{fault.line}: this is not a ruling ({fault}). Mend it, or delete it") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise RecordError(f"{path}: {first['loc'][0]}: {first['msg']}. Mend it, or delete it") from None


def standing_ruling(name: str, issue: str | None, code: str) -> Ruling | None:
    """Return the ruling on a report, unless it was made for another issue of that name, or for other code."""
    ruling = read_ruling(name)
    is_its = ruling and (ruling.issue or "").lower() == (issue or "").partition("#")[0].lower()
    return ruling if ruling and is_its and ruling.code == code else None

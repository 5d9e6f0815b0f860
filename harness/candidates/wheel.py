"""A candidate that is a wheel already."""

import io
import re
import zipfile
from email.parser import BytesHeaderParser
from pathlib import Path

from ..errors import InputError
from ..sources.wiring import Sources
from .protocol import Change, WheelFile, labelled


def requirements_of(label: str, wheel: bytes) -> list[str]:
    try:
        with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
            name = next(name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            return [
                " ".join(line.split())
                for line in BytesHeaderParser().parsebytes(archive.read(name)).get_all("Requires-Dist", [])
            ]
    except (zipfile.BadZipFile, StopIteration):
        raise InputError(f"{label} is not a wheel: it is no zip file with a METADATA") from None


def read(given: str, sources: Sources) -> Change | None:
    path = Path(given).expanduser()
    if path.suffix != ".whl" or not path.is_file():
        return None
    content = path.read_bytes()
    requirements_of(path.name, content)
    return Change(labelled(path.name, content), lambda *_: WheelFile(path.name, content))

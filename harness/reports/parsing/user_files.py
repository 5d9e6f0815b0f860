"""Read a file that the user names. Every problem is raised as an InputError that names the file."""

from pathlib import Path

from harness.base.errors import InputError
from harness.recipes.document import Fault, decode
from harness.recipes.files import MOST_FILE_BYTES


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MOST_FILE_BYTES:
        raise InputError(f"{path} is larger than {MOST_FILE_BYTES >> 20} MiB")
    return data


def decode_text(data: bytes, file_name: str) -> str:
    try:
        return decode(data)
    except Fault as fault:
        raise InputError(f"{file_name}:{fault.line}: {fault}") from None


def read_text(path: str | Path) -> str:
    return decode_text(read_bytes(Path(path)), str(path))

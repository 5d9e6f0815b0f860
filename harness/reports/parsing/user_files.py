"""Read a file that the user names. Every problem is raised as an InputError that names the file."""

from pathlib import Path

from harness.base.errors import InputError
from harness.recipes.document import ParseError, decode_bytes
from harness.recipes.files import MAX_TOTAL_BYTES


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TOTAL_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_TOTAL_BYTES:
        raise InputError(f"{path} is larger than {MAX_TOTAL_BYTES >> 20} MiB")
    return data


def decode_text(data: bytes, file_name: str) -> str:
    try:
        return decode_bytes(data)
    except ParseError as fault:
        raise InputError(f"{file_name}:{fault.line}: {fault}") from None


def read_text(path: str | Path) -> str:
    return decode_text(read_bytes(Path(path)), str(path))

"""Programs that are put beside a project's files. They run only in containers, on Python 3.7 and later."""

from pathlib import Path


def source_of(name: str) -> bytes:
    return Path(__file__).with_name(f"{name}.py").read_bytes()

"""Carry files from one container to the next, as a base64 tar archive that the host passes on unopened."""

from __future__ import annotations

import binascii
import io
import os
import tarfile

MAX_BYTES = 64 << 20


def pack(folders: list[str]) -> str | None:
    """Return an archive of the folders' contents, or None if they are too large."""
    total_bytes = 0

    def keep_if_it_fits(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        nonlocal total_bytes
        total_bytes += member.size + tarfile.BLOCKSIZE
        if total_bytes > MAX_BYTES or member.isdev():
            return None
        return member

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for folder in filter(os.path.isdir, folders):
            for name in os.listdir(folder):
                archive.add(f"{folder}/{name}", filter=keep_if_it_fits)
    if total_bytes > MAX_BYTES:
        return None
    return binascii.b2a_base64(buffer.getvalue(), newline=False).decode()


def unpack(packed: str) -> None:
    """Put the files of an archive back at their original paths."""
    with tarfile.open(fileobj=io.BytesIO(binascii.a2b_base64(packed))) as archive:
        # Nothing is filtered. The files stay in the untrusted code's own container, and their links and modes matter.
        archive.extraction_filter = lambda member, path: member
        archive.extractall("/")

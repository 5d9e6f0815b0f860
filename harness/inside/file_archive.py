"""Carry files from one container to the next, as text that the host passes on unopened."""

from __future__ import annotations

import binascii
import io
import os
import tarfile

MOST_BYTES = 64 << 20


def pack(folders: list[str]) -> str | None:
    """Return what the folders hold; None if that is too much."""
    packed, total = io.BytesIO(), [0]

    def counted(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        total[0] += member.size + tarfile.BLOCKSIZE
        return member if total[0] <= MOST_BYTES and not member.isdev() else None

    with tarfile.open(fileobj=packed, mode="w") as archive:
        for folder in filter(os.path.isdir, folders):
            for name in os.listdir(folder):
                archive.add(f"{folder}/{name}", filter=counted)
    return binascii.b2a_base64(packed.getvalue(), newline=False).decode() if total[0] <= MOST_BYTES else None


def unpack(text: str) -> None:
    with tarfile.open(fileobj=io.BytesIO(binascii.a2b_base64(text))) as archive:
        # It is the stranger's own container, and their links and modes are part of what they wrote.
        archive.extraction_filter = lambda member, path: member
        archive.extractall("/")

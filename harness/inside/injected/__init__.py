"""Programs whose text is put beside a probe, or in front of it. Each is self-contained.

The bytes of `django_frame.py` are part of the fingerprint of each recipe that uses it. Editing that file makes users'
stored cells stale and their rulings expire, so change it only to fix a bug.
"""

from pathlib import Path


def source_of(name: str) -> str:
    """Return the text of the program with that module name."""
    return Path(__file__).with_name(f"{name}.py").read_text()

"""Programs whose text is put beside a probe, or in front of it. Each stands alone.

The bytes of `django_frame.py` are part of the fingerprint of each recipe that uses it. Editing that file makes
users' stored cells stale and ends their rulings, so change it only to fix a fault.
"""

from pathlib import Path


def source_of(name: str) -> str:
    """Return the text of the program with that module name."""
    return Path(__file__).with_name(f"{name}.py").read_text()

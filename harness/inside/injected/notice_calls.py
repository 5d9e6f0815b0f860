"""Create a marker file when a package's code is called. Calls by an import, or to make Django's tables, do not count.

This text runs as `sitecustomize`.
"""

from __future__ import annotations

import csv
import glob
import os
import re
import sys
import sysconfig
import threading
from typing import Any


def files_of(package: str) -> set[str]:
    """Return the paths of an installed package's files."""
    site = sysconfig.get_path("purelib")
    for record in glob.glob(site + "/*.dist-info/RECORD"):
        # The folder's name is NAME-VERSION.dist-info.
        name = os.path.basename(os.path.dirname(record)).rsplit("-", 2)[0]
        if re.sub(r"[-_.]+", "-", name).lower() == package:
            with open(record, newline="", encoding="utf-8") as file:
                return {os.path.normpath(os.path.join(site, row[0])) for row in csv.reader(file) if row}
    return set()


def is_part_of_setup(frame: Any) -> bool:
    """Return whether an import, or `make_tables` of django_frame.py, is on the stack."""
    while frame:
        if "importlib._bootstrap" in frame.f_code.co_filename or frame.f_code.co_name == "make_tables":
            return True
        frame = frame.f_back
    return False


def watch(package: str, marker: str, *, anew: bool = False) -> None:
    """Create the file `marker` at the first call into the package. With `anew`, earlier calls are forgotten."""
    files = files_of(package)
    if anew and os.path.exists(marker):
        os.remove(marker)

    def on_profile_event(frame: Any, event: str, _: object) -> None:
        if event == "call" and frame.f_code.co_filename in files and not is_part_of_setup(frame):
            open(marker, "w").close()
            sys.setprofile(None)

    threading.setprofile(on_profile_event)
    sys.setprofile(on_profile_event)

"""Leave a mark when a package's code is called, other than by an import or to make Django's tables.

It is run as `sitecustomize`.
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
    site = sysconfig.get_path("purelib")
    for record in glob.glob(site + "/*.dist-info/RECORD"):
        name = os.path.basename(os.path.dirname(record)).rsplit("-", 2)[0]
        if re.sub(r"[-_.]+", "-", name).lower() == package:
            with open(record, newline="", encoding="utf-8") as file:
                return {os.path.normpath(os.path.join(site, row[0])) for row in csv.reader(file) if row}
    return set()


def watch(package: str, mark: str, *, anew: bool = False) -> None:
    files = files_of(package)
    if anew and os.path.exists(mark):
        os.remove(mark)

    def notice(frame: Any, event: str, _: object) -> None:
        if event != "call" or frame.f_code.co_filename not in files:
            return
        while frame:
            if "importlib._bootstrap" in frame.f_code.co_filename or frame.f_code.co_name == "make_tables":
                return
            frame = frame.f_back
        open(mark, "w").close()
        sys.setprofile(None)

    threading.setprofile(notice)
    sys.setprofile(notice)

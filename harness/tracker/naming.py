"""Under which names an issue's recipe, record and ruling, and a repository's answers, are kept."""

import re
from contextlib import suppress
from pathlib import Path

from harness.base.errors import HarnessError
from harness.reports.answering.drafts import recipe_path, saved_record
from harness.reports.parsing.draft import safe_name
from harness.results.storage.rulings import read_ruling
from harness.results.storage.trackers import TRACKERS, TrackerFolder, trackers_with_record


def folder_of(repository: str, results: Path) -> TrackerFolder:
    """Return the folder of a repository's answers. `repository` is OWNER/REPO."""
    return TrackerFolder(results / TRACKERS / safe_name(repository.replace("/", "-")))


def name_of(repository: str, number: int, results: Path) -> str:
    """Name an issue's recipe REPO_NUMBER or, where another repository's issue has that name, OWNER_REPO_NUMBER."""
    short = safe_name(f"{repository.partition('/')[2]}_{number}")
    long = safe_name(f"{repository}_{number}")
    addresses = []
    with suppress(OSError):
        addresses += re.findall(r"(?m)^source: (\S+)", recipe_path(short).read_text("utf-8", "replace"))
    if record := saved_record(results, short):
        addresses.append(record.about.source or "")
    with suppress(HarnessError):
        ruling = read_ruling(short)
        addresses.append((ruling and ruling.issue) or "")
    owners = [*trackers_with_record(results, number, short), *re.findall(r"(\S+)/issues/\d+", " ".join(addresses))]
    is_taken = any(not owner.lower().endswith("/" + repository.lower()) for owner in owners)
    return long if is_taken or recipe_path(long).exists() else short

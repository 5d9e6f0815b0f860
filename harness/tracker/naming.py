"""Name the files of a tracker: the folder of a repository's answers, and each issue's recipe, record and ruling."""

import re
from contextlib import suppress
from pathlib import Path

from harness.base.errors import HarnessError
from harness.reports.answering.drafts import recipe_path, saved_record
from harness.reports.parsing.draft import safe_name
from harness.results.storage.rulings import read_ruling
from harness.results.storage.trackers import TRACKERS, TrackerFolder, trackers_with_record


def tracker_folder_of(repository: str, results: Path) -> TrackerFolder:
    """Return the folder of a repository's answers. `repository` is OWNER/REPO."""
    return TrackerFolder(results / TRACKERS / safe_name(repository.replace("/", "-")))


def recipe_name_for_issue(repository: str, number: int, results: Path) -> str:
    """Return REPO_NUMBER or, where another repository's issue has that name, OWNER_REPO_NUMBER."""
    short_name = safe_name(f"{repository.partition('/')[2]}_{number}")
    long_name = safe_name(f"{repository}_{number}")
    users = _repositories_using(short_name, number, results)
    is_taken = any(not address.lower().endswith("/" + repository.lower()) for address in users)
    if is_taken or recipe_path(long_name).exists():
        return long_name
    return short_name


def _repositories_using(name: str, number: int, results: Path) -> list[str]:
    """Return the address of each repository that has a recipe, a record, a ruling or a tracker's row of this name."""
    issue_addresses = []
    with suppress(OSError):
        recipe_text = recipe_path(name).read_text("utf-8", "replace")
        issue_addresses += re.findall(r"(?m)^source: (\S+)", recipe_text)
    record = saved_record(results, name)
    if record and record.about.source:
        issue_addresses.append(record.about.source)
    with suppress(HarnessError):
        ruling = read_ruling(name)
        if ruling and ruling.issue:
            issue_addresses.append(ruling.issue)
    repositories = re.findall(r"(\S+)/issues/\d+", " ".join(issue_addresses))
    return [*trackers_with_record(results, number, name), *repositories]

"""Give `repro try` real issues word for word, and check each answer against the maintainers' patch."""

import argparse
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tabulate import tabulate

import harness
from benchmarks.loopback_github import serving
from harness.base.model.values import from_json

from .patch_check import check_against_patch
from .tasks import Task, read_tasks

_INFRASTRUCTURE_ERROR = "infrastructure error"


def _answer_and_check(task: Task, folder: Path, budget: int) -> str:
    with serving(task.repo, [task.issue]) as repository:
        url = f"{repository}/issues/{task.issue.number}"
        command = [sys.executable, "-m", "harness", "try", url, "--forward", "--format=json", f"--budget={budget}"]
        process = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    (folder / "try.log").write_bytes(process.stderr)
    if process.returncode == harness.InputError.status:
        return "declined"
    if process.returncode != 0:
        return _INFRASTRUCTURE_ERROR
    record = from_json(harness.Record, process.stdout)
    if not record.fixed_in and not record.changed_in:
        return "no release named"
    claim = "fixed" if record.fixed_in else "changed"
    try:
        return f'"{claim}": {check_against_patch(record, task.patch, folder)}'
    except harness.MachineError:
        return _INFRASTRUCTURE_ERROR


def _outcome(task: Task, out: Path, budget: int) -> str:
    """Return a task's outcome. It is saved, so that a second call goes on where the first stopped."""
    folder = out.resolve() / task.instance_id
    folder.mkdir(parents=True, exist_ok=True)
    saved = folder / "outcome.txt"
    if saved.exists():
        outcome = saved.read_text("utf-8")
    else:
        outcome = _answer_and_check(task, folder, budget)
    if outcome != _INFRASTRUCTURE_ERROR:
        saved.write_text(outcome, "utf-8")
    print(f"{task.instance_id}: {outcome}", flush=True)
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("data", type=Path, help="the issues, as JSON lines in the format of SWE-bench")
    parser.add_argument("out", type=Path, help="a folder for the answers")
    parser.add_argument("prefixes", nargs="*", help="take only the issues whose ids start with one of these")
    parser.add_argument("--budget", type=int, default=900, help="seconds for each issue (default: 900)")
    parser.add_argument("--jobs", type=int, default=1, help="issues at once (default: 1)")
    arguments = parser.parse_intermixed_args()
    try:
        tasks = read_tasks(arguments.data)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if arguments.prefixes:
        tasks = [task for task in tasks if task.instance_id.startswith(tuple(arguments.prefixes))]
    if not tasks:
        parser.error(f"{arguments.data} has no such issue")

    with ThreadPoolExecutor(arguments.jobs) as pool:
        counts = Counter(pool.map(lambda task: _outcome(task, arguments.out, arguments.budget), tasks))
    print()
    print(tabulate([*sorted(counts.items()), ("all", len(tasks))], ("outcome", "issues")))
    return harness.MachineError.status if counts[_INFRASTRUCTURE_ERROR] else 0


if __name__ == "__main__":
    sys.exit(main())

"""Run the parts that are named, or all of them, and print one table."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path
from tabulate import tabulate

from .bench import BenchmarkContext, log, timed

# Each is a module with a function `measure(context)`, which yields the table's rows.
PARTS = (
    "heavy",
    "forks",
    "by_hand",
    "light",
    "hundred",
    "report",
    "tracker",
    "upgrade",
    "large_lock",
    "sdist",
    "shrinking",
    "commits",
    "services",
    "noise",
    "scale",
    "simulation",
)
DEFAULT_ENGINES = ("docker", "bubblewrap")
ENGINES = (*DEFAULT_ENGINES, "containerd", "overlay2", "podman")


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make benchmark ARGS=", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument(
        "--engine",
        action="append",
        choices=ENGINES,
        help="for the parts that compare engines; docker is the machine's own, and the last three need root",
    )
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part not in PARTS:
            parser.error(f"there is no part {part}")
    return arguments


def _set_environment(folder: str) -> None:
    # A cold run must not find the user's cache and images, and must not remove them.
    os.environ["REPRO_CACHE"] = f"{folder}/cache"
    os.environ["REPRO_IMAGE_NAME"] = f"repro-benchmark-{os.getpid()}"
    os.environ["REPRO_CACHE_LIMIT"] = "1t"
    # The other tools get torch from the package index, so the harness must too.
    os.environ["REPRO_TORCH_INDEX"] = "none"
    os.environ["REPRO_REGISTRY"] = "none"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def _describe_engine(context: BenchmarkContext) -> str:
    first_line = context.repro("doctor", "--engine", "docker").output.splitlines()[0]
    _status, _name, description = first_line.split(maxsplit=2)
    storage_driver = timed(["docker", "info", "--format", "{{.Driver}}"]).output.strip()
    return f"{description}, {storage_driver}"


def main() -> None:
    arguments = _parse_arguments()
    rows = []
    # This needs 30 GB, which the system's temporary folder often lacks.
    with tempfile.TemporaryDirectory(prefix="repro-benchmark-", dir=user_cache_path(ensure_exists=True)) as folder:
        context = BenchmarkContext(Path(folder), arguments.engine or DEFAULT_ENGINES)
        _set_environment(folder)
        engine_description = _describe_engine(context)
        try:
            for part in arguments.parts or PARTS:
                for row in importlib.import_module(f"benchmarks.{part}").measure(context):
                    log(f"{row.label}: {row.measured}")
                    rows.append((row.label, row.measured))
        finally:
            context.repro("prune")
    table = tabulate(rows, headers=("", "measured"), tablefmt="github", disable_numparse=True)
    print(engine_description, table, sep="\n\n")


main()

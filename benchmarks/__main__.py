"""Run the parts that are named, or all of them, and print one table."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path
from tabulate import tabulate

from .bench import Bench, say, timed

PARTS = (
    "heavy",
    "by_hand",
    "light",
    "hundred",
    "report",
    "tracker",
    "upgrade",
    "sdist",
    "shrinking",
    "commits",
    "services",
    "noise",
    "scale",
    "simulation",
)
ENGINES = ("docker", "bubblewrap", "containerd", "overlay2", "podman")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make benchmark ARGS=", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    text = "for the parts that compare engines; docker is the machine's own, and the last three need root"
    parser.add_argument("--engine", action="append", choices=ENGINES, help=text)
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if unknown := set(parts).difference(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    rows = []
    # It needs 30 GB, which the temporary folder often lacks.
    with tempfile.TemporaryDirectory(prefix="repro-benchmark-", dir=user_cache_path(ensure_exists=True)) as folder:
        bench = Bench(Path(folder), arguments.engine or ENGINES[:2])
        # "Cold" must not find the user's images, nor remove them. The rivals get torch from the package index.
        os.environ.update(REPRO_CACHE=f"{folder}/cache", REPRO_IMAGE_NAME=f"repro-benchmark-{os.getpid()}")
        os.environ.update(REPRO_TORCH_INDEX="none", REPRO_REGISTRY="none", REPRO_CACHE_LIMIT="1t")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        machine = bench.repro("doctor", "--engine", "docker").output.splitlines()[0].split(None, 2)[2]
        machine += ", " + timed(["docker", "info", "--format", "{{.Driver}}"]).output.strip()
        try:
            for part in parts:
                for row in importlib.import_module(f"benchmarks.{part}").measure(bench):
                    say(f"{row.what}: {row.measured}")
                    rows.append((row.what, row.measured))
        finally:
            bench.repro("prune")
    print(machine, tabulate(rows, ("", "measured"), "github", disable_numparse=True), sep="\n\n")


main()

"""Solve and install conda packages with py-rattler.

`conda.py` runs this as a child process, which can be killed and can have its own network settings. It reads a JSON
request from stdin, and writes a JSON reply to stdout.
"""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import rattler


def _virtual_packages(request: dict[str, Any]) -> list[rattler.GenericVirtualPackage]:
    """Describe the container's system to the solver, which would otherwise look at the host."""
    versions = {"__glibc": request["glibc"], "__linux": "5.15", "__unix": "0"}
    versions |= dict.fromkeys(request["virtual_packages"], "1")
    return [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in versions.items()
    ]


async def _available_optional_packages(
    request: dict[str, Any], gateway: rattler.Gateway, platforms: list[rattler.Subdir]
) -> list[str]:
    """Return the optional packages that the channel has. A mirror may carry only a part of conda-forge."""
    groups = [alternatives.split("|") for alternatives in request["optional"]]
    all_names = [name for group in groups for name in group]
    results = await gateway.query([request["channel"]], platforms, all_names, recursive=False)
    in_channel = {record.name.normalized for records in results for record in records}
    chosen = []
    for group in groups:
        available = [name for name in group if name in in_channel]
        if available:
            chosen.append(available[0])
    return chosen


async def solve(request: dict[str, Any]) -> list[Any]:
    virtual_packages = _virtual_packages(request)
    client = rattler.Client.default_client(timeout=request["timeout"])
    gateway = rattler.Gateway(cache_dir=request["cache"], client=client)
    platforms = [rattler.Subdir(request["subdir"]), rattler.Subdir("noarch")]
    optional = await _available_optional_packages(request, gateway, platforms)
    specs = [*request["specs"], *optional]
    records = await rattler.solve([request["channel"]], specs, gateway, platforms, virtual_packages=virtual_packages)
    return [json.loads(record.to_json()) for record in records]


def _record_of_archive(path: Path) -> rattler.RepoDataRecord:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        index_json = Path(folder, "index.json")
        index_json.write_text(rattler.IndexJson.from_package_archive(path).to_json())
        record = rattler.PackageRecord.from_index_json(index_json)
    return rattler.RepoDataRecord(record, path.name, path.as_uri(), path.parent.as_uri())


async def install(request: dict[str, Any]) -> None:
    await rattler.install(
        [_record_of_archive(Path(file)) for file in request["files"]],
        request["target"],
        cache_dir=request["cache"],
        platform=rattler.Subdir(request["subdir"]),
        alternative_target_prefix=request["prefix"],
        execute_link_scripts=False,
        show_progress=False,
    )


def main() -> None:
    request = json.load(sys.stdin)
    action = solve if request["action"] == "solve" else install
    reply: dict[str, Any]
    try:
        reply = {"result": asyncio.run(action(request))}
    except Exception as error:
        reply = {"error": str(error), "unsolvable": "Cannot solve" in str(error)}
    print(json.dumps(reply), flush=True)
    # The library's threads sometimes crash the interpreter's shutdown.
    os._exit(0)


if __name__ == "__main__":
    main()

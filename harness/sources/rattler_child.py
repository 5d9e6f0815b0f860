"""Solve and link conda packages with py-rattler. It runs as a child, which can be killed and given its own network
settings: a JSON request comes on stdin, and the JSON answer leaves on stdout."""

import asyncio
import json
import os
import sys
import tempfile
from itertools import chain
from pathlib import Path
from typing import Any

import rattler


async def solve(request: dict[str, Any]) -> Any:
    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in (("__glibc", request["glibc"]), ("__linux", "5.15"), ("__unix", "0"), *request["markers"])
    ]
    client = rattler.Client.default_client(timeout=request["timeout"])
    gateway = rattler.Gateway(cache_dir=request["cache"], client=client)
    platforms = [rattler.Subdir(request["subdir"]), rattler.Subdir("noarch")]

    async def attempt(specs: list[str]) -> list[rattler.RepoDataRecord]:
        return await rattler.solve([request["channel"]], specs, gateway, platforms, virtual_packages=virtual)

    # A mirror may carry only part of the channel, so conveniences are taken where they exist; of "a|b", the first.
    choices = [names.split("|") for names in request["optional"]]
    found = await gateway.query([request["channel"]], platforms, [*chain(*choices)], recursive=False)
    present = {record.name.normalized for records in found for record in records}
    taken = (next((name for name in names if name in present), None) for names in choices)
    records = await attempt([*request["specs"], *filter(None, taken)])
    return [json.loads(record.to_json()) for record in records]


async def link(request: dict[str, Any]) -> Any:
    records = []
    for path in map(Path, request["files"]):
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, "index.json").write_text(rattler.IndexJson.from_package_archive(path).to_json())
            record = rattler.PackageRecord.from_index_json(Path(folder, "index.json"))
        records.append(rattler.RepoDataRecord(record, path.name, path.as_uri(), path.parent.as_uri()))
    await rattler.install(
        records,
        request["target"],
        cache_dir=request["cache"],
        platform=rattler.Subdir(request["subdir"]),
        alternative_target_prefix=request["prefix"],
        execute_link_scripts=False,
        show_progress=False,
    )


def main() -> None:
    request = json.load(sys.stdin)
    try:
        answer = {"result": asyncio.run((solve if request["do"] == "solve" else link)(request))}
    except Exception as error:
        answer = {"error": str(error), "unsolvable": "Cannot solve" in str(error)}
    print(json.dumps(answer), flush=True)
    # The library's threads sometimes crash the interpreter's shutdown.
    os._exit(0)


if __name__ == "__main__":
    main()

"""Handle releases with metadata that old pip accepted and uv refuses: pandas 0.24 requires `pytz>=2011k`."""

import json
from collections.abc import Iterable, Mapping

from packaging.version import Version

from harness.base.model.lock import Wheel
from harness.recipes.requirements import extras_of, safe_requirements
from harness.sources import tags
from harness.sources.clients import Sources

NameAndVersion = tuple[str, str]


def read_metadata(
    sources: Sources, releases: Iterable[NameAndVersion], *, python: str, arch: str
) -> dict[NameAndVersion, bytes]:
    """Read the metadata of these releases. Those without a wheel for this Python are left out."""
    metadata = {}
    for name, version in releases:
        release = sources.index.releases(name).get(Version(version))
        if not release:
            continue
        fitting = tags.fitting_wheels(release, python, arch)
        if not fitting:
            continue
        best = fitting[0]
        wheel = Wheel(name=name, version=version, filename=best.filename, sha256=sources.index.hash_of(best))
        metadata[name, version] = sources.store.metadata(wheel)
    return metadata


def as_uv_settings(metadata: Mapping[NameAndVersion, bytes]) -> str:
    """Return a uv.toml that tells uv what these releases require, so that it does not read their metadata itself."""
    lines = []
    for (name, version), content in metadata.items():
        table = {
            "name": name,
            "version": version,
            "requires-dist": safe_requirements(content),
            "provides-extras": extras_of(content),
        }
        lines.append("[[dependency-metadata]]")
        lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    return "\n".join(lines)

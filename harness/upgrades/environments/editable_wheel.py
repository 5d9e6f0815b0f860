"""Write the editable wheel of a project that no build backend can build. Pure."""

import io
import posixpath
import zipfile
from collections.abc import Sequence

from packaging.markers import Marker
from packaging.requirements import Requirement

from harness.base.model.lock import WheelFile
from harness.inside.events import WORK
from harness.upgrades.project.manifest import Manifest

# For a project that would ask git for its version.
PLACEHOLDER_VERSION = "0.1.dev0"


def _for_extra(requirement: Requirement, extra: str) -> Requirement:
    marker = f"extra == '{extra}'"
    if requirement.marker:
        marker += f" and ({requirement.marker})"
    copy = Requirement(str(requirement))
    copy.marker = Marker(marker)
    return copy


def _metadata_lines(manifest: Manifest, version: str) -> list[str]:
    requirements = list(manifest.requirements)
    for group in manifest.groups:
        if group.kind == "extra":
            requirements += [_for_extra(requirement, group.name) for requirement in group.requirements]
    lines = ["Metadata-Version: 2.1", f"Name: {manifest.name}", f"Version: {version}"]
    return lines + [f"Requires-Dist: {requirement}" for requirement in requirements]


def _entry_point_lines(manifest: Manifest) -> list[str]:
    lines = []
    for group, targets in manifest.entry_points.items():
        lines.append(f"[{group}]")
        lines += [f"{name} = {target}" for name, target in targets.items()]
    return lines


def make_editable_wheel(manifest: Manifest, import_roots: Sequence[str]) -> WheelFile:
    """Make a wheel with the project's metadata, and a .pth file that puts these folders of it on `sys.path`."""
    version = manifest.version or PLACEHOLDER_VERSION
    stem = f"{manifest.name.replace('-', '_')}-{version}"
    files = {
        f"_{stem}.pth": [posixpath.normpath(f"{WORK}/{root}") for root in import_roots],
        f"{stem}.dist-info/METADATA": _metadata_lines(manifest, version),
        f"{stem}.dist-info/entry_points.txt": _entry_point_lines(manifest),
        f"{stem}.dist-info/WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = [f"{path},," for path in (*files, record)]
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, lines in files.items():
            # A bare ZipInfo has a fixed date, so the same project gives the same wheel.
            archive.writestr(zipfile.ZipInfo(path), "\n".join(lines) + "\n")
    return WheelFile(f"{stem}-py3-none-any.whl", content.getvalue())

"""Write the editable wheel of a project that no build backend can build. Pure."""

import posixpath
from collections.abc import Sequence

from packaging.markers import Marker
from packaging.requirements import Requirement

from harness.base.model.lock import WheelFile
from harness.environments.metadata_wheel import metadata_wheel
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


def make_editable_wheel(manifest: Manifest, import_roots: Sequence[str]) -> WheelFile:
    """Make a wheel with the project's metadata, and a .pth file that puts these folders of it on `sys.path`."""
    requirements = list(manifest.requirements)
    for group in manifest.groups:
        if group.kind == "extra":
            requirements += [_for_extra(requirement, group.name) for requirement in group.requirements]
    return metadata_wheel(
        name=manifest.name,
        version=manifest.version or PLACEHOLDER_VERSION,
        requirements=requirements,
        import_paths=[posixpath.normpath(f"{WORK}/{root}") for root in import_roots],
        entry_points=manifest.entry_points,
    )

"""Wheels that no index has: the project itself, installed as for its developer, and packages from git or a path."""

import hashlib
import io
import posixpath
import re
import zipfile
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from harness.base.errors import InputError, Untestable
from harness.base.host.threads import Once
from harness.base.model.lock import Wheel, WheelFile
from harness.base.model.request import Request
from harness.base.text import one_line
from harness.environments.builds import Builds
from harness.environments.builds.project import Project as Buildable
from harness.environments.builds.project import metadata_of
from harness.inside.events import WORK
from harness.sources import checkout
from harness.sources.clients import Sources
from harness.sources.git import Repository
from harness.upgrades.project.manifest import Manifest, read_manifest
from harness.upgrades.project.project import Project

# For a build that would ask git for its version.
_SOME_VERSION = "0.1.dev0"


def _for_extra(requirement: Requirement, extra: str) -> Requirement:
    marked = Requirement(str(requirement))
    marked.marker = Marker(f"extra == '{extra}'" + (f" and ({requirement.marker})" if requirement.marker else ""))
    return marked


def _pointing_wheel(manifest: Manifest, roots: list[str]) -> WheelFile:
    """Make the editable wheel of a project that has no build backend to make one."""
    version = manifest.version or _SOME_VERSION
    stem = f"{manifest.name.replace('-', '_')}-{version}"
    extras = [group for group in manifest.groups if group.kind == "extra"]
    required = [
        *manifest.requirements,
        *(_for_extra(line, group.name) for group in extras for line in group.requirements),
    ]
    metadata = ["Metadata-Version: 2.1", f"Name: {manifest.name}", f"Version: {version}"]
    metadata += [f"Requires-Dist: {line}" for line in required]
    entry_points = []
    for group, targets in manifest.entry_points.items():
        entry_points += [f"[{group}]", *(f"{name} = {target}" for name, target in targets.items())]
    files = {
        f"_{stem}.pth": [posixpath.normpath(f"{WORK}/{root}") for root in roots],
        f"{stem}.dist-info/METADATA": metadata,
        f"{stem}.dist-info/entry_points.txt": entry_points,
        f"{stem}.dist-info/WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = [f"{path},," for path in (*files, record)]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, lines in files.items():
            archive.writestr(zipfile.ZipInfo(path), "\n".join(lines) + "\n")
    return WheelFile(f"{stem}-py3-none-any.whl", packed.getvalue())


class LocalPackages:
    """Builds those wheels in containers, on the base and with the system packages that `like` has."""

    def __init__(self, sources: Sources, builds: Builds, project: Project, like: Request) -> None:
        self._sources = sources
        self._builds = builds
        self._project = project
        self._like = like
        self._made: Once[Wheel | None] = Once()
        self.files: dict[str, WheelFile] = {}
        """Each wheel, by its key."""
        self.generated: dict[str, bytes] = {}
        """What the project's build adds to its folder: compiled modules, and files such as _version.py."""
        self.labels: dict[str, str] = {}
        """For a wheel from git, its version with its commit."""

    def keep(self, file: WheelFile) -> Wheel:
        try:
            name, version, _, _ = parse_wheel_filename(file.filename)
        except InvalidWheelFilename:
            raise InputError(f"{file.filename} is not the name of a wheel") from None
        sha256 = hashlib.sha256(file.content).hexdigest()
        self.files[sha256] = file
        self._sources.store.attach(sha256, file)
        size = len(file.content)
        return Wheel(
            name=name, version=str(version), filename=file.filename, sha256=sha256, size=size, source="candidate"
        )

    def build(self, sources: Buildable, version: str = _SOME_VERSION) -> Wheel:
        try:
            return self.keep(self._builds.from_checkout(sources, version, self._like, None))
        except Untestable as cause:
            raise InputError(cause.detail) from None

    def wheel(self, source: str) -> Wheel | None:
        """Return the wheel of a folder, a wheel's file or git+URL@REF. None for a folder that is no package."""
        if source.startswith("git+"):
            return self._made.get(source, lambda: self._from_git(source))
        if "://" in source:
            raise InputError(f"{source} cannot be taken: only packages of the index, of git and of a path can")
        path = (self._project.root / source).resolve()
        return self._made.get(path, lambda: self._from_path(source, path))

    def completed(self, manifest: Manifest) -> Manifest:
        """Return a manifest of the project with the requirements and extras that its build backend reports."""
        wheel = self.wheel(manifest.folder or ".")
        if not wheel or not manifest.has_backend:
            return manifest
        content = self.files[wheel.key].content
        return manifest.with_metadata(wheel.name, metadata_of(wheel.filename, content))

    def _from_git(self, source: str) -> Wheel:
        address, _, fragment = source.partition("#")
        url, ref = checkout.split_git_url(address) or (address, "HEAD")
        if not url.startswith(("file://", "/")):
            self._sources.consent.check(url, f"the package {posixpath.basename(url)}")
        repository = Repository(self._sources, url)
        commit = repository.fetch_one(ref)
        inner = re.search(r"subdirectory=([^&]+)", fragment)
        folder = inner[1].strip("/") + "/" if inner else ""
        wheel = self.build(Buildable(f"{repository.name}@{commit[:10]}", repository.files(commit), folder=folder))
        self.labels[wheel.key] = f"{wheel.version}+g{commit[:10]}"
        return wheel

    def _from_path(self, source: str, path: Path) -> Wheel | None:
        root = self._project.root
        if path.suffix == ".whl" and path.is_file():
            content = path.read_bytes()
            metadata_of(source, content)
            return self.keep(WheelFile(path.name, content))
        if not path.is_dir():
            raise InputError(f"{source}, which a lock names, is neither a folder nor a wheel on this machine")
        if not path.is_relative_to(root):
            return self.build(Buildable(source, checkout.from_folder(self._sources, path)))
        folder = "" if path == root else path.relative_to(root).as_posix() + "/"
        return self._editable(read_manifest(self._project.files, folder))

    def _editable(self, manifest: Manifest) -> Wheel | None:
        """Install a folder of the project so that its code is used where it lies."""
        files = self._project.files
        folder = manifest.folder
        if manifest.has_backend:
            label = folder.rstrip("/") or "the project"
            sources = Buildable(label, files, folder=folder, lineage=str(self._project.root), archive=files.archive)
            try:
                file, written = self._builds.in_place(sources, files.digest, _SOME_VERSION, self._like)
                self.generated |= written
                return self.keep(file)
            except Untestable as cause:
                # A build may need the network or npm, for parts that no test uses.
                if not manifest.name or sources.tools:
                    raise InputError(cause.detail) from None
                reason = one_line(cause.detail.rpartition("\n")[2], 200)
                self._sources.progress.notice(f"Using the code of {label} as it lies, since it did not build: {reason}")
        if not manifest.name:
            return None
        has_src = any(name.startswith(folder + "src/") for name in files)
        return self.keep(_pointing_wheel(manifest, [folder + "src", folder] if has_src else [folder]))

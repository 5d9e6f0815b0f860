"""Wheels that no index has: the project itself as an editable install, and packages from git or a path."""

import hashlib
import posixpath
import re
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from harness.base.errors import InputError, Untestable
from harness.base.host.threads import Once
from harness.base.model.lock import Wheel, WheelFile
from harness.base.model.request import Request
from harness.base.text import one_line
from harness.environments.builds import WheelBuilder
from harness.environments.builds.project import SourceTree as SourceTree
from harness.environments.builds.project import metadata_of
from harness.sources import checkout
from harness.sources.clients import Sources
from harness.sources.git import Repository
from harness.upgrades.project.manifest import Manifest, read_manifest
from harness.upgrades.project.project import Project

from .editable_wheel import PLACEHOLDER_VERSION, make_editable_wheel


class LocalPackages:
    """Builds and keeps those wheels. A build runs in a container with the base and the system packages of `request`."""

    def __init__(self, sources: Sources, builds: WheelBuilder, project: Project, request: Request) -> None:
        self._sources = sources
        self._builds = builds
        self._project = project
        self._request = request
        self._wheels: Once[Wheel | None] = Once()
        self.files: dict[str, WheelFile] = {}
        """The file of each wheel, by the wheel's key."""
        self.generated: dict[str, bytes] = {}
        """What the project's build adds to its folder: compiled modules, and files such as _version.py."""
        self.labels: dict[str, str] = {}
        """For each wheel from git, by its key: its version with its commit, such as "1.0+g0123456789"."""

    def wheel_from(self, source: str) -> Wheel | None:
        """Return the wheel for a folder, a .whl file or git+URL@REF. Return None for a folder that is not a package."""
        if source.startswith("git+"):
            return self._wheels.get(source, lambda: self._from_git(source))
        if "://" in source:
            raise InputError(f"{source}: a plain URL is not supported; use an index, a git URL or a path")
        path = (self._project.root / source).resolve()
        return self._wheels.get(path, lambda: self._from_path(source, path))

    def build(self, tree: SourceTree, version: str = PLACEHOLDER_VERSION) -> Wheel:
        """Build an ordinary wheel. Raises InputError if the build fails."""
        try:
            return self._register(self._builds.build_checkout(tree, version, self._request, None))
        except Untestable as error:
            raise InputError(error.detail) from None

    def with_built_metadata(self, manifest: Manifest) -> Manifest:
        """Build a member of the project, and return its manifest with the requirements and extras of its wheel."""
        wheel = self.wheel_from(manifest.folder or ".")
        if not wheel or not manifest.has_backend:
            return manifest
        content = self.files[wheel.key].content
        return manifest.with_metadata(wheel.name, metadata_of(wheel.filename, content))

    def _register(self, file: WheelFile) -> Wheel:
        """Make a wheel's file available to later runs."""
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

    def _from_git(self, source: str) -> Wheel:
        address, _, fragment = source.partition("#")
        url, ref = checkout.split_git_url(address) or (address, "HEAD")
        if not url.startswith(("file://", "/")):
            self._sources.consent.check(url, f"the package {posixpath.basename(url)}")
        repository = Repository(self._sources, url)
        commit = repository.fetch_ref(ref)
        folder = ""
        subdirectory = re.search(r"subdirectory=([^&]+)", fragment)
        if subdirectory:
            folder = subdirectory[1].strip("/") + "/"
        wheel = self.build(SourceTree(f"{repository.name}@{commit[:10]}", repository.files(commit), folder=folder))
        self.labels[wheel.key] = f"{wheel.version}+g{commit[:10]}"
        return wheel

    def _from_path(self, source: str, path: Path) -> Wheel | None:
        if path.suffix == ".whl" and path.is_file():
            content = path.read_bytes()
            # This raises if the file is not a valid wheel.
            metadata_of(source, content)
            return self._register(WheelFile(path.name, content))
        if not path.is_dir():
            raise InputError(f"{source}, which a lock names, is neither a folder nor a wheel on this machine")
        root = self._project.root
        if not path.is_relative_to(root):
            return self.build(SourceTree(source, checkout.from_folder(self._sources, path)))
        folder = ""
        if path != root:
            folder = path.relative_to(root).as_posix() + "/"
        return self._editable(read_manifest(self._project.files, folder))

    def _editable(self, manifest: Manifest) -> Wheel | None:
        """Return a wheel that makes Python import a folder of the project from where it is."""
        if manifest.has_backend:
            wheel = self._build_editable(manifest)
            if wheel:
                return wheel
        if not manifest.name:
            return None
        folder = manifest.folder
        import_roots = [folder]
        if any(path.startswith(folder + "src/") for path in self._project.files):
            import_roots = [folder + "src", folder]
        return self._register(make_editable_wheel(manifest, import_roots))

    def _build_editable(self, manifest: Manifest) -> Wheel | None:
        """Have the build backend make the editable wheel. Return None if that fails, and the tests may not need it."""
        files = self._project.files
        label = manifest.folder.rstrip("/") or "the project"
        tree = SourceTree(
            label, files, folder=manifest.folder, repository_key=str(self._project.root), archive=files.archive
        )
        try:
            file, generated = self._builds.build_editable(tree, files.digest, PLACEHOLDER_VERSION, self._request)
        except Untestable as error:
            if not manifest.name or tree.build_tools:
                raise InputError(error.detail) from None
            # A build without a compiler may need the network or npm, for parts that no test uses.
            reason = one_line(error.detail.rpartition("\n")[2], 200)
            self._sources.progress.notice(f"Using the source files of {label}, since its build failed: {reason}")
            return None
        self.generated |= generated
        return self._register(file)

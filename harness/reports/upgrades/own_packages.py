"""Wheels that no index has: the project itself, installed as for its developer, and packages from git or a path."""

import hashlib
import io
import posixpath
import re
import zipfile
from pathlib import Path

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from harness.base.errors import InputError, Untestable
from harness.base.host.threads import Once
from harness.base.model.lock import Wheel, WheelFile
from harness.base.model.request import Request
from harness.environments.builds import Builds
from harness.environments.builds.project import Project, metadata_of
from harness.inside.events import WORK
from harness.sources import checkout
from harness.sources.git import Repository
from harness.sources.wiring import Sources

from .application import Application

# For a build that would ask git for its version.
_SOME_VERSION = "0.1.dev0"


def _packed(name: str, version: str, info: dict[str, bytes], roots: list[str]) -> WheelFile:
    """Pack a wheel that has a project's metadata, and only points to its code."""
    stem = f"{name.replace('-', '_')}-{version}"
    info = info | {"WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}
    files = {f"{stem}.dist-info/{leaf}": content for leaf, content in info.items() if leaf != "RECORD"}
    files[f"_{stem}.pth"] = "".join(posixpath.normpath(f"{WORK}/{root}") + "\n" for root in roots).encode()
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join(f"{path},,\n" for path in (*files, record)).encode()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return WheelFile(f"{stem}-py3-none-any.whl", packed.getvalue())


class OwnPackages:
    def __init__(self, sources: Sources, builds: Builds, application: Application, like: Request) -> None:
        """Prepare to build on the base, and with the system packages, that `like` has."""
        self._sources, self._builds, self._application, self._like = sources, builds, application, like
        self._made: Once[Wheel | None] = Once()
        self.files: dict[str, WheelFile] = {}
        """Each wheel, by its key."""
        self.generated: dict[str, bytes] = {}
        """What the project's build adds to its folder: compiled modules, and files such as _version.py."""
        self.labels: dict[str, str] = {}
        """For a wheel from git, its commit."""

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

    def build(self, project: Project, version: str = _SOME_VERSION) -> WheelFile:
        try:
            return self._builds.from_checkout(project, version, self._like, None)
        except Untestable as cause:
            raise InputError(cause.detail) from None

    def wheel(self, source: str) -> Wheel | None:
        """Return the wheel of a folder, a wheel's file or git+URL@REF. None for a folder that is no package."""
        if source.startswith("git+"):
            return self._made.get(source, lambda: self._from_git(source))
        if "://" in source:
            raise InputError(f"{source} cannot be taken: only packages of the index, of git and of a path can")
        path = (self._application.folder / source).resolve()
        return self._made.get(path, lambda: self._from_path(source, path))

    def _from_git(self, source: str) -> Wheel:
        address, _, fragment = source.partition("#")
        url, ref = checkout.split_git_url(address) or (address, "HEAD")
        if not url.startswith(("file://", "/")):
            self._sources.consent.check(url, f"the package {posixpath.basename(url)}")
        repository, inner = Repository(self._sources, url), re.search(r"subdirectory=([^&]+)", fragment)
        commit = repository.fetch_one(ref)
        folder = inner[1].strip("/") + "/" if inner else ""
        wheel = self.keep(
            self.build(Project(f"{repository.name}@{commit[:10]}", repository.files(commit), folder=folder))
        )
        self.labels[wheel.key] = f"{wheel.version}+g{commit[:10]}"
        return wheel

    def _from_path(self, source: str, path: Path) -> Wheel | None:
        home = self._application.folder
        if path.suffix == ".whl" and path.is_file():
            metadata_of(source, content := path.read_bytes())
            return self.keep(WheelFile(path.name, content))
        if not path.is_dir():
            raise InputError(f"{source}, which a lock names, is neither a folder nor a wheel on this machine")
        if not path.is_relative_to(home):
            return self.keep(self.build(Project(source, checkout.from_folder(self._sources, path))))
        return self._in_place("" if path == home else path.relative_to(home).as_posix() + "/")

    def _in_place(self, folder: str) -> Wheel | None:
        """Install a folder of the project as an editable install does. It is built only if reading will not do."""
        files, table = self._application.files, self._application.pyproject(folder)
        project = Project(
            folder.rstrip("/") or "the project", files, folder=folder, lineage=str(self._application.folder)
        )
        about = table.get("project") or table.get("tool", {}).get("poetry", {})
        roots = [folder + "src", folder] if any(name.startswith(folder + "src/") for name in files) else [folder]
        is_built = "build-system" in table or folder + "setup.py" in files
        if not (about or is_built):
            return None
        name, version = canonicalize_name(about.get("name", "")), about.get("version")
        module = name.replace("-", "_")
        is_found = any(posixpath.join(root, module + end) in files for root in roots for end in (".py", "/__init__.py"))
        if is_built and (project.tools or project.asks_git or not (version and is_found)):
            return self._built_in_place(project)
        if not name:
            return None
        points = {"console_scripts": about.get("scripts", {}), **about.get("entry-points", about.get("plugins", {}))}
        lines = (
            f"[{group}]\n" + "".join(f"{key} = {to}\n" for key, to in own.items()) for group, own in points.items()
        )
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version or _SOME_VERSION}\n"
        info = {"METADATA": metadata.encode(), "entry_points.txt": "".join(lines).encode()}
        return self.keep(_packed(name, version or _SOME_VERSION, info, roots))

    def _built_in_place(self, project: Project) -> Wheel:
        built = self.build(project)
        with zipfile.ZipFile(io.BytesIO(built.content)) as archive:
            content = {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
        info = {
            posixpath.basename(name): text for name, text in content.items() if re.match(r"[^/]+\.dist-info/", name)
        }
        code = {
            name: text for name, text in content.items() if not re.match(r"[^/]+\.(dist-info|data)/|/|.*\.\./", name)
        }
        # The code's root is where one of the wheel's files lies in the project.
        own = (name for name in project.files if name.startswith(project.folder))
        homes = (name.removesuffix(one) for name in own for one in list(code)[:20] if f"/{name}".endswith(f"/{one}"))
        root = min(homes, key=len, default=project.folder + "_built/")
        self.generated |= {root + name: text for name, text in code.items() if root + name not in project.files}
        name, version, _, _ = parse_wheel_filename(built.filename)
        return self.keep(_packed(name, str(version), info, [root]))

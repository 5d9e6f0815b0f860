"""Build a wheel from sources. pyproject_hooks, which is in /tmp/tools, calls the build backend.

The sources are in /work/source. For an editable wheel they are in /work itself, where later runs will have them.
"""

from __future__ import annotations

import base64
import glob
import hashlib
import json
import os
import subprocess
import sys
import tarfile
import traceback

from .. import file_archive, workspace
from ..events import HOME, SYSTEM, WORK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LOG = "/tmp/build.log"
_MAX_LOG_LENGTH = 8000
_CCACHE_FOLDER = "/tmp/ccache"
_VENDOR_FOLDER = "/tmp/vendor"
# The wheel gets a folder of its own, since an old setuptools deletes that folder first.
_WHEEL_FOLDER = "/tmp/wheel"
# The time of every source file: 2 January 1980. A zip file cannot hold a date before 1980.
_SOURCE_TIME = 315532800 + 86400
# The time of Cython's sources in a checkout. Every file that is newer than this was written by the build.
_CYTHON_SOURCE_TIME = _SOURCE_TIME + 60
_CARGO_CONFIG = f"""\
[source.crates-io]
replace-with = "vendor"
[source.vendor]
directory = "{_VENDOR_FOLDER}"
"""


def _read_base64(path: str) -> str:
    with open(path, "rb") as file:
        return base64.b64encode(file.read()).decode()


def _run_logged(command: list[str], cwd: str | None = None, extra_environ: Any = None) -> None:
    """Run a command with its output in the log. pyproject_hooks calls this too, and dictates the parameters' names."""
    env = {**os.environ, **(extra_environ or {})}
    with open(_LOG, "ab") as log:
        subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True)


def _vendor_crates() -> None:
    """Unpack the Rust crates that the host has fetched, and make cargo use them instead of crates.io."""
    for path in glob.glob("/tmp/crates/*.crate"):
        with tarfile.open(path) as archive:
            archive.extractall(_VENDOR_FOLDER)
        with open(path, "rb") as crate:
            checksum = {"files": {}, "package": hashlib.sha256(crate.read()).hexdigest()}
        crate_name = os.path.basename(path)[: -len(".crate")]
        with open(f"{_VENDOR_FOLDER}/{crate_name}/.cargo-checksum.json", "w") as file:
            json.dump(checksum, file)
    os.makedirs(_VENDOR_FOLDER, exist_ok=True)
    os.makedirs(HOME + "/.cargo")
    with open(HOME + "/.cargo/config.toml", "w") as file:
        file.write(_CARGO_CONFIG)


def _configure_tools(request: dict[str, Any]) -> None:
    jobs = str(int(request["limits"]["cpus"]))
    os.environ.update(request["env"])
    os.environ.update(SOURCE_DATE_EPOCH=str(_SOURCE_TIME), MAKEFLAGS="-j" + jobs, CARGO_BUILD_JOBS=jobs)
    if os.path.exists(SYSTEM + "/bin/gcc"):
        # Python's own settings name the compiler with which Python was built.
        os.environ.update(CC="gcc", CXX="g++", LDSHARED="gcc -shared", LDCXXSHARED="g++ -shared", AR="ar")
    if request["keeps_objects"]:
        # The cache must fit into what `file_archive.pack` accepts.
        os.environ.update(CC="ccache gcc", CXX="ccache g++", CCACHE_DIR=_CCACHE_FOLDER, CCACHE_MAXSIZE="48M")
        os.environ.update(CCACHE_NOHASHDIR="1", CCACHE_COMPILERCHECK="content", CCACHE_BASEDIR=WORK)
    if os.path.exists(SYSTEM + "/bin/cargo"):
        os.environ["CARGO_NET_OFFLINE"] = "true"
        _vendor_crates()


def _set_source_times(root: str, *, is_sdist: bool) -> None:
    """Give all files the same time, so that no generated file of an sdist looks older than its source.

    In a checkout, the files that Cython generated may really be out of date. So there its sources get a later time.
    """
    for folder, _, names in os.walk(root):
        for name in names:
            modified = _SOURCE_TIME
            if name.endswith(".pyx") and not is_sdist:
                modified = _CYTHON_SOURCE_TIME
            os.utime(f"{folder}/{name}", (_SOURCE_TIME, modified))


def _create_repository(root: str, *, tag: str) -> None:
    """Create a git repository with one commit, for a build that asks git for its version or its files.

    The real history never enters the container.
    """
    # /work itself belongs to root, and git refuses another user's repository.
    _run_logged(["git", "config", "--global", "safe.directory", root])
    git = ["git", "-c", "user.name=repro", "-c", "user.email=repro@localhost", "-c", "init.defaultBranch=main"]
    date = f"{_SOURCE_TIME} +0000"
    dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    for arguments in (["init", "-q"], ["add", "-Af"], ["commit", "-qm", tag], ["tag", "-am", tag, tag]):
        _run_logged([*git, *arguments], cwd=root, extra_environ=dates)


def _generated_files(root: str) -> dict[str, str]:
    """Return what a build has added to its sources, such as compiled modules and _version.py, in base64."""
    generated = {}
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name not in (".git", "__pycache__", "target")]
        for name in names:
            path = f"{folder}/{name}"
            if name.endswith(".o") or not os.path.isfile(path):
                continue
            if os.stat(path).st_mtime > _CYTHON_SOURCE_TIME:
                generated[os.path.relpath(path, root)] = _read_base64(path)
    return generated


def _build_requirements(backend: Any, *, is_editable: bool) -> list[str]:
    if is_editable:
        return list(backend.get_requires_for_build_editable())
    return list(backend.get_requires_for_build_wheel())


def _build_wheel(backend: Any, *, is_editable: bool) -> str:
    """Build the wheel, and return its file name. A backend that has no editable wheels builds an ordinary one."""
    from pyproject_hooks import HookMissing

    os.mkdir(_WHEEL_FOLDER)
    if is_editable:
        try:
            return str(backend.build_editable(_WHEEL_FOLDER))
        except HookMissing:
            pass
    return str(backend.build_wheel(_WHEEL_FOLDER))


def _build(request: dict[str, Any]) -> dict[str, Any]:
    """Return the wheel. If the backend requires more than the request's `given`, return its requirements instead."""
    root = WORK if request["in_place"] else WORK + "/source"
    _configure_tools(request)
    _set_source_times(root, is_sdist=request["is_sdist"])
    sys.path.insert(0, "/tmp/tools")
    from pyproject_hooks import BuildBackendHookCaller

    if request["tag"]:
        _create_repository(root, tag=request["tag"])
    runner: Any = _run_logged
    backend = BuildBackendHookCaller(f"{root}/{request['folder']}", request["backend"], request["backend_path"], runner)
    # An editable wheel of meson-python builds again on each import, and a run has no build tools.
    is_editable = request["in_place"] and request["backend"] != "mesonpy"
    if request["given"] is not None:
        requirements = _build_requirements(backend, is_editable=is_editable)
        if not set(requirements) <= set(request["given"]):
            return {"requires": requirements}

    filename = _build_wheel(backend, is_editable=is_editable)
    return {
        "filename": filename,
        "wheel": _read_base64(f"{_WHEEL_FOLDER}/{filename}"),
        "objects": file_archive.pack([_CCACHE_FOLDER]),
        "written": _generated_files(root) if request["in_place"] else {},
    }


def _format_error(error: Exception) -> str:
    # Some errors of pyproject_hooks carry the backend's traceback as text.
    backend_traceback = getattr(error, "traceback", None)
    return backend_traceback or "".join(traceback.format_exception_only(type(error), error))


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    workspace.enter(request)
    workspace.exit_with_the_harness()
    with open(_LOG, "w+", errors="replace") as log:
        try:
            result = _build(request)
        except subprocess.CalledProcessError:
            result = {"log": log.read()[-_MAX_LOG_LENGTH:]}
        except Exception as error:
            result = {"log": log.read()[-_MAX_LOG_LENGTH:] + _format_error(error)}
    print(json.dumps(result), flush=True)
    os._exit(0)

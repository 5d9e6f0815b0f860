"""Build a wheel from some sources. pyproject_hooks, from /tmp/tools, calls the backend.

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
_OBJECTS = "/tmp/ccache"
# 1980, the first moment that a zip file can hold.
_EPOCH = 315532800 + 86400


def _vendor_crates() -> None:
    for path in glob.glob("/tmp/crates/*.crate"):
        with tarfile.open(path) as archive:
            archive.extractall("/tmp/vendor")
        with open(path, "rb") as crate:
            checksum = {"files": {}, "package": hashlib.sha256(crate.read()).hexdigest()}
        with open(f"/tmp/vendor/{os.path.basename(path)[:-6]}/.cargo-checksum.json", "w") as file:
            json.dump(checksum, file)
    os.makedirs("/tmp/vendor", exist_ok=True)
    os.makedirs(HOME + "/.cargo")
    with open(HOME + "/.cargo/config.toml", "w") as file:
        file.write('[source.crates-io]\nreplace-with = "vendor"\n[source.vendor]\ndirectory = "/tmp/vendor"\n')


def _prepare(request: dict[str, Any], root: str) -> None:
    jobs = str(int(request["limits"]["cpus"]))
    os.environ.update(request["env"], SOURCE_DATE_EPOCH=str(_EPOCH), MAKEFLAGS="-j" + jobs, CARGO_BUILD_JOBS=jobs)
    if os.path.exists(SYSTEM + "/bin/gcc"):
        # Python's own settings name the compiler that it was built with.
        os.environ.update(CC="gcc", CXX="g++", LDSHARED="gcc -shared", LDCXXSHARED="g++ -shared", AR="ar")
    if request["keeps_objects"]:
        # Below the size of a parcel.
        os.environ.update(CC="ccache gcc", CXX="ccache g++", CCACHE_DIR=_OBJECTS, CCACHE_MAXSIZE="48M")
        os.environ.update(CCACHE_NOHASHDIR="1", CCACHE_COMPILERCHECK="content", CCACHE_BASEDIR=WORK)
    if os.path.exists(SYSTEM + "/bin/cargo"):
        os.environ["CARGO_NET_OFFLINE"] = "true"
        _vendor_crates()
    # With equal times, no generated file of an sdist looks older than its source. In a checkout, Cython's may be.
    for folder, _, names in os.walk(root):
        for name in names:
            is_newer = name.endswith(".pyx") and not request["is_sdist"]
            os.utime(f"{folder}/{name}", (_EPOCH, _EPOCH + 60 if is_newer else _EPOCH))


def _make_repository(version: str, root: str) -> None:
    """Make a repository of one commit, for a build that asks git for its version or its files.

    The real history never enters the container.
    """
    # /work itself belongs to root, which git would refuse.
    _logged(["git", "config", "--global", "safe.directory", root])
    git = ["git", "-c", "user.name=repro", "-c", "user.email=repro@localhost", "-c", "init.defaultBranch=main"]
    day = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{_EPOCH} +0000")
    for words in (["init", "-q"], ["add", "-Af"], ["commit", "-qm", version], ["tag", "-am", version, version]):
        _logged([*git, *words], root, day)


def _logged(command: list[str], cwd: str | None = None, extra_environ: Any = None) -> None:
    with open(_LOG, "ab") as log:
        env = {**os.environ, **(extra_environ or {})}
        subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True)


def _written_files(root: str) -> dict[str, str]:
    """Return what a build has added to its sources, such as compiled modules and _version.py, in base64."""
    written = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__", "target")]
        for path in (f"{folder}/{name}" for name in names if not name.endswith(".o")):
            if os.path.isfile(path) and os.stat(path).st_mtime > _EPOCH + 60:
                with open(path, "rb") as file:
                    written[os.path.relpath(path, root)] = base64.b64encode(file.read()).decode()
    return written


def _build(request: dict[str, Any], root: str) -> dict[str, Any]:
    sys.path.insert(0, "/tmp/tools")
    from pyproject_hooks import BuildBackendHookCaller, HookMissing

    if request["tag"]:
        _make_repository(request["tag"], root)
    runner: Any = _logged
    backend = BuildBackendHookCaller(f"{root}/{request['folder']}", request["backend"], request["backend_path"], runner)
    # An editable wheel of meson-python builds again on each import, and a run has no build tools.
    is_editable = request["in_place"] and request["backend"] != "mesonpy"
    if request["given"] is not None:
        requires = backend.get_requires_for_build_editable() if is_editable else backend.get_requires_for_build_wheel()
        if not set(requires) <= set(request["given"]):
            return {"requires": list(requires)}
    # A folder of its own, since an old setuptools deletes it first.
    os.mkdir("/tmp/wheel")
    try:
        name = backend.build_editable("/tmp/wheel") if is_editable else backend.build_wheel("/tmp/wheel")
    except HookMissing:
        name = backend.build_wheel("/tmp/wheel")
    with open("/tmp/wheel/" + name, "rb") as wheel:
        return {
            "filename": name,
            "wheel": base64.b64encode(wheel.read()).decode(),
            "objects": file_archive.pack([_OBJECTS]),
            "written": _written_files(root) if request["in_place"] else {},
        }


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    workspace.enter(request)
    workspace.end_with_the_harness()
    with open(_LOG, "w+", errors="replace") as log:
        try:
            root = WORK if request["in_place"] else WORK + "/source"
            _prepare(request, root)
            result = _build(request, root)
        except subprocess.CalledProcessError:
            result = {"log": log.read()[-8000:]}
        except Exception as error:
            said = getattr(error, "traceback", None) or "".join(traceback.format_exception_only(type(error), error))
            result = {"log": log.read()[-8000:] + said}
    print(json.dumps(result), flush=True)
    os._exit(0)

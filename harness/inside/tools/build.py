"""Build a wheel from the sources in /work/source. pyproject_hooks, from /work/tools, calls the backend."""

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

from .. import parcel, workspace
from ..events import HOME, SYSTEM, WORK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LOG = "/tmp/build.log"
_OBJECTS = "/tmp/ccache"
# 1980, the first moment that a zip file can hold.
_EPOCH = 315532800 + 86400


def _vendor_crates() -> None:
    for path in glob.glob(WORK + "/crates/*.crate"):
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


def _prepare(request: dict[str, Any]) -> None:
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
    for folder, _, names in os.walk(WORK + "/source"):
        for name in names:
            is_newer = name.endswith(".pyx") and not request["is_sdist"]
            os.utime(f"{folder}/{name}", (_EPOCH, _EPOCH + 60 if is_newer else _EPOCH))


def _make_repository(version: str) -> None:
    """Make a repository of one commit, for a build that asks git for its version or its files.

    The real history never enters the container.
    """
    git = ["git", "-c", "user.name=repro", "-c", "user.email=repro@localhost", "-c", "init.defaultBranch=main"]
    day = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{_EPOCH} +0000")
    for words in (["init", "-q"], ["add", "-Af"], ["commit", "-qm", version], ["tag", "-am", version, version]):
        _logged([*git, *words], WORK + "/source", day)


def _logged(command: list[str], cwd: str | None = None, extra_environ: Any = None) -> None:
    with open(_LOG, "ab") as log:
        env = {**os.environ, **(extra_environ or {})}
        subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True)


def _build(request: dict[str, Any]) -> dict[str, Any]:
    sys.path.insert(0, WORK + "/tools")
    from pyproject_hooks import BuildBackendHookCaller

    if request["tag"]:
        _make_repository(request["tag"])
    runner: Any = _logged
    backend = BuildBackendHookCaller(
        f"{WORK}/source/{request['folder']}", request["backend"], request["backend_path"], runner
    )
    if request["given"] is not None:
        requires = list(backend.get_requires_for_build_wheel())
        if not set(requires) <= set(request["given"]):
            return {"requires": requires}
    # A folder of its own, since an old setuptools deletes it first.
    os.mkdir("/tmp/wheel")
    name = backend.build_wheel("/tmp/wheel")
    with open("/tmp/wheel/" + name, "rb") as wheel:
        return {"filename": name, "wheel": base64.b64encode(wheel.read()).decode(), "objects": parcel.pack([_OBJECTS])}


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    workspace.enter(request)
    workspace.end_with_the_harness()
    with open(_LOG, "w+", errors="replace") as log:
        try:
            _prepare(request)
            result = _build(request)
        except subprocess.CalledProcessError:
            result = {"log": log.read()[-8000:]}
        except Exception as error:
            said = getattr(error, "traceback", None) or "".join(traceback.format_exception_only(type(error), error))
            result = {"log": log.read()[-8000:] + said}
    print(json.dumps(result), flush=True)
    os._exit(0)

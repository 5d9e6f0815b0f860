"""Source releases whose build backend lies in the tree, so that a build needs nothing from a real index."""

import gzip
import io
import tarfile

PYPROJECT = '[build-system]\nrequires = ["tool"]\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import glob, os, subprocess, sysconfig, zipfile
def build_wheel(folder, *_, **__):
    assert os.getuid() == 65532, "built outside a container"
    for source in glob.glob("{name}/*.c"):
        flags = ["-shared", "-fPIC", "-I" + sysconfig.get_path("include")]
        subprocess.run([os.environ["CC"], *flags, source, "-o", source[:-2] + ".so"], check=True)
    stem = "{name}-{version}"
    with zipfile.ZipFile(f"{{folder}}/{{stem}}-py3-none-any.whl", "w") as archive:
        for path in glob.glob("{name}/*.py") + glob.glob("{name}/*.so"):
            archive.write(path)
        metadata = "Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n{needs}"
        archive.writestr(stem + ".dist-info/METADATA", metadata)
        archive.writestr(stem + ".dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        archive.writestr(stem + ".dist-info/RECORD", "")
    return stem + "-py3-none-any.whl"
"""


def project(name, version, code, requires=(), files=None):
    needs = "".join(f"Requires-Dist: {line}\\n" for line in requires)
    backend = BACKEND.format(name=name, version=version, needs=needs)
    return {"pyproject.toml": PYPROJECT, "backend.py": backend, f"{name}/__init__.py": code, **(files or {})}


def sdist(name, version, files):
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", mtime=0) as zipped, tarfile.open(fileobj=zipped, mode="w") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{name}-{version}/{path}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return f"{name}-{version}.tar.gz", packed.getvalue()

import json
import os
import secrets
import shutil
from pathlib import Path

from support.lab import ARCH, BAD, GOOD

from harness.results.storage.locks import LockFolder

C_MODULE = """#include <Python.h>
static PyObject *work(PyObject *self, PyObject *none) {
    return PyErr_Format(PyExc_ValueError, "the bug");
}
static PyMethodDef methods[] = {{"work", work, METH_NOARGS}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", NULL, -1, methods};
PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
"""
C_PATCH = """--- a/widget/_fast.c
+++ b/widget/_fast.c
@@ -3 +3 @@
-    return PyErr_Format(PyExc_ValueError, "the bug");
+    Py_RETURN_NONE;
"""


def test_an_sdist_is_built_once_with_the_tools_of_its_release_date_and_a_failure_costs_one_cell(lab):
    lab.index.publish_source("widget", "1.0", BAD)
    lab.index.publish_source("widget", "1.1", GOOD, files={"backend.py": "raise SystemExit('cannot go on')"})
    lab.index.publish("tool", "2.0", day="2025-01-01")
    lab.recipe()
    built, broken = lab.matrix().entries
    assert built.verdict == "reproduced"
    assert (broken.verdict, broken.reason, broken.detail.splitlines()[-1]) == ("untestable", "build", "cannot go on")
    (wheel,) = json.loads((lab.folder / "results/bug/locks" / built.evidence.lock).read_text())["wheels"]
    assert [tool["version"] for tool in wheel["build"]["requirements"]] == ["1.0"]
    assert wheel["build"]["tools"] == []
    lab.index.requests.clear()
    assert lab.matrix().entries[0].fingerprint == built.fingerprint
    assert not any("widget-1.0" in request for request in lab.index.requests)


def test_a_lock_builds_its_wheel_again_where_the_cache_lacks_it(lab):
    lab.index.publish_source("widget", "1.0", f"{BAD}# {secrets.token_hex()}")
    first = lab.cell()
    (wheel,) = LockFolder(lab.folder / "results/bug/locks").read(first.evidence.lock).wheels
    shutil.rmtree(Path(os.environ["REPRO_CACHE"], "built", wheel.key))
    again = lab.matrix().entries[0]
    assert (again.verdict, again.fingerprint) == ("reproduced", first.fingerprint)


def test_a_dependency_whose_newest_release_is_an_sdist_is_not_passed_over(lab):
    lab.index.publish("dep", "1.0", BAD, day="2024-05-01")
    lab.index.publish_source("dep", "2.0", "from inner import work", day="2024-05-02", requires=["inner"])
    lab.index.publish_source("dep", "3.0", BAD, day="2025-01-01")
    lab.index.publish("inner", "1.0", GOOD, day="2024-05-01")
    lab.index.publish("widget", "1.0", "from dep import work", requires=["dep"])
    assert lab.cell().verdict == "not-reproduced"


def test_wheels_for_other_pythons_are_named_and_build_overrides_them(lab):
    lab.index.publish_source("widget", "1.0", BAD)
    lab.index.publish("widget", "1.0", BAD, tag=f"cp39-cp39-manylinux_2_17_{ARCH}")
    assert "only for 3.9; try `python: auto` or `build: true`" in lab.cell().detail
    assert lab.cell(build=True).verdict == "reproduced"


def test_a_c_module_is_compiled_and_so_is_a_patch_to_it(lab, in_channel):
    in_channel("gxx 12.*")
    lab.index.publish_source("widget", "1.0", "from ._fast import work", files={"widget/_fast.c": C_MODULE})
    lab.recipe()
    release, patched = lab.matrix(candidates=[lab.write("fix.patch", C_PATCH)]).entries
    assert (release.verdict, patched.effect) == ("reproduced", "works")

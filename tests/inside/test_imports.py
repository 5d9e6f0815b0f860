import subprocess
import sys

from support.lab import ROOT

LIST_NEW_MODULES = """
import os, sys
sys.path.insert(0, sys.argv[1])
before = set(sys.modules)
import inside.probing.meter, inside.probing.probe, inside.watchers.warning_watch
print(*(name for name in set(sys.modules) - before if not name.startswith("inside")))
"""


def test_the_probes_process_imports_almost_nothing_from_the_standard_library():
    command = [sys.executable, "-I", "-S", "-B", "-c", LIST_NEW_MODULES, ROOT / "harness"]
    imported = subprocess.check_output(command, text=True).split()
    assert set(imported) <= {"__future__", "faulthandler", "time"}

"""Run one of accelerate's own multi-GPU test scripts, unedited, from its installed package."""

import os
import runpy
import sys

import accelerate

folder = os.path.join(os.path.dirname(accelerate.__file__), "test_utils", "scripts")
sys.argv = [os.path.join(folder, os.environ["SCRIPT"] + ".py")]
runpy.run_path(sys.argv[0], run_name="__main__")

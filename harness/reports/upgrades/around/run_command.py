"""Run the project's command, with our modules within its reach."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    with open(here + "/order.json") as file:
        command = json.load(file)["command"]
    for name, ours, joiner in (("PYTHONPATH", here, ":"), ("PYTEST_PLUGINS", "_note_tests", ",")):
        os.environ[name] = joiner.join(filter(None, [os.environ.get(name), ours]))
    if not shutil.which(command[0]):
        sys.exit(command[0] + ": command not found. No package of the lock has it")
    status = subprocess.call(command)
    sys.exit("The command died of " + signal.Signals(-status).name if status < 0 else status)

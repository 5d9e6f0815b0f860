"""Run one script or session in this process, with the real code for sessions and matching, and print its envelope."""

import io
import json
import os
import sys
import sysconfig
import warnings
from contextlib import redirect_stderr, redirect_stdout

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "..", "harness"))

from inside.forking.preloading import Preloader
from inside.probing.session import run_session
from inside.watchers import matching


class Report:
    def __init__(self, request):
        self.request = request
        self.statements = {}

    def send(self, kind, statement):
        self.statements[statement["number"]] = statement


def run(report):
    path = os.path.abspath(report.request["probe"]["file"])
    names = {"__name__": "__main__"}
    try:
        if report.request["session"]:
            run_session(report, path, names, Preloader(watchers=None))
        else:
            with open(path, "rb") as file:
                exec(compile(file.read(), path, "exec"), names)
    except Exception as error:
        return {"outcome": "raised", "status": 1, **matching.explain([error], report.request["clues"])}
    return {"outcome": "returned", "status": 0}


def main():
    report = Report(json.loads(sys.argv[1]))
    wanted = report.request["clues"]
    sys.path[0] = os.getcwd()
    sys.path.append(os.path.abspath("../site-packages"))
    if hooks := report.request["env"].get("PYTHONPATH"):
        sys.path.insert(1, hooks.replace("/work", os.getcwd()))
        sysconfig.get_path = lambda name: sys.path[-1]
        __import__("sitecustomize")
    warned = []

    def show_warning(message, category, *place):
        warned.append(matching.describe(message, wanted))
        sys.stderr.write(warnings.formatwarning(message, category, *place[:2]))

    warnings.showwarning = show_warning
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        rank = run(report)
    rank |= {"rank": 0, "stdout": stdout.getvalue(), "stderr": stderr.getvalue(), "warnings": warned}
    rank["statements"] = list(report.statements.values())
    rank["found"] = [
        f"output:{text}" for text in matching.texts(wanted, "output") if text in rank["stdout"] + rank["stderr"]
    ]
    print(json.dumps({"ending": "finished", "is_script": True, "ranks": [rank]}))


main()

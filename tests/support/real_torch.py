"""One cell with the real torch."""

import os

import yaml

TORCH = os.environ.get("TEST_TORCH", "2.15.0")
CELL = {"matrix": {"torch": TORCH}, "python": "3.12", "runs": 1, "probe": "bug.py"}


def torch_cell(lab, source, **keys):
    lab.write("recipes/bug.py", source)
    lab.write("recipes/bug.yaml", yaml.safe_dump({**CELL, **keys}))
    return lab.matrix().entries[0]

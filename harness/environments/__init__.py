"""What a cell has installed: its locks, wheels built from sources, unreleased code, and the probe's inputs.

Start at `locks/cells.py`.
"""

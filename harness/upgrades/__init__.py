"""`repro culprit`: which upgraded package broke a project's tests, and with which pins do they pass again?

The user names two sides: the packages before the upgrade (the good side), and after it (the bad side).

- `project/` reads the project and its locks.
- `environments/` turns the locks into wheels, and runs the tests on them.
- `search/` decides what to run, and needs no engine. Start at `search/upgrade.py`.
- `applying.py`, `commits.py` and `reporting.py` add the command that applies the fix, the commit and a drafted issue.
"""

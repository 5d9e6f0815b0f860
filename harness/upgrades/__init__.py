"""`repro culprit`: which upgraded package broke a project's tests, and with which pins do they pass again?

`project/` reads the project and its locks. `environments/` turns those into wheels, and runs the tests on them.
`search/` decides what to run, and needs no engine. Start at `search/upgrade.py`.
"""

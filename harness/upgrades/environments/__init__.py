"""Turn a project and its locks into sets of wheels, and run its tests on them.

`setup.py` prepares both sides. The search then uses `wheels.py` for packages, and `suite.py` for runs.
"""

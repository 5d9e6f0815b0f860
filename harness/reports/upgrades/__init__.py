"""`repro culprit`: which of the packages that an upgrade moved broke a project's tests?

`application.py` reads the project, and `sides.py` its two sets of packages. `mixes.py` says which sets between them may
be installed, and `suite.py` runs the tests on one. Start at `inquest.py`, which finds the causes.
"""

"""All that is fetched: the package index, wheels, conda packages, bases, git and GitHub.

Start at `wiring.py`, which joins them for one invocation.
"""

"""Everything that is fetched: the package index, wheels, conda packages, base images, git and GitHub.

Start at `clients.py`, which creates the clients for one invocation.
"""

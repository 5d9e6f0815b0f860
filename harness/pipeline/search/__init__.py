"""Choose which cell to run next, to find a boundary and the package that causes it.

- `bracket.py`, `history.py` and `causes.py` pick the next release, commit or set of packages. They run nothing.
- `walk.py` and `commits.py` do the runs through a `Predicate`, and confirm what they find.
- `releases.py`, `changes.py`, `dates.py` and `blame.py` put those to work on a recipe's cells.
"""

"""From a recipe to its record: the threads that run cells, and in `search` the choice of the next cell.

Start at `run_cell.py`, which is all that happens to one cell. `runner.py` runs many cells side by side, and
`matrix.py`, `recheck.py` and `commit_search.py` decide which.
"""

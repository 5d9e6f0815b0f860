"""From a recipe to its record: the threads that carry cells, and in `search` the choice of the next cell.

Start at `run_cell.py`, which is all that happens to one cell. `runner.working_on` opens the work.
"""

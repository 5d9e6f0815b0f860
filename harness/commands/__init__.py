"""One module for each command. They raise and return, print nothing, and do not import each other.

Start at `matrix.py` for a recipe, or at `try_it.py` for a report.
"""

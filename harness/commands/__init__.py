"""One module for each command. They raise and return, and print nothing.

Start at `matrix.py` for a recipe, or at `try_it.py` for a report.
"""

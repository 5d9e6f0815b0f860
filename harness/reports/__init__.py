"""From a bug report to a recipe: `reading` guesses at its program, `trying` runs that, and `shrinking` cuts it down.

Start at `trying/investigation.py`.
"""

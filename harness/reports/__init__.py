"""From a bug report to a recipe: `reading` guesses at its program, `trying` runs that, and `shrinking` cuts it down.
`upgrades` takes the other kind of report: a project whose tests broke when its packages moved.

Start at `trying/investigation.py`.
"""

"""From a bug report to an answer and a recipe.

`parsing` guesses which program a report means, `reproduction` runs that program on the releases, and `answering`
saves what the runs confirm.

Start at `answering/answer.py`.
"""

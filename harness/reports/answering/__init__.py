"""Answer one report from start to finish, and save the recipe and the record that result.

Start at `answer.py`.
"""

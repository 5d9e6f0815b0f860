"""Make a probe smaller while it keeps its bug, and turn it into a regression test.

`cuts` proposes edits, `reducer` searches among them, and `interestingness` runs each result to see if the bug is kept.

Start at `shrink.py`.
"""

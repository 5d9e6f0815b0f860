"""Make a probe smaller while it keeps its bug, and turn it into a regression test.

Start at `shrink.py`.
"""

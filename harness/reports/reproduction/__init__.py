"""What `repro try` does with a report's readings: runs fill a table, and one gate says what may be claimed.

Start at `investigation.py`. The rules for every claim are at the top of `gate.py`.
"""

"""Run the code of a report on many releases, and decide what `repro try` may claim.

Start at `investigation.py`. The runs fill a table (`table.py`), and the gate reads it. The rules for every claim are at
the top of `gate.py`.
"""

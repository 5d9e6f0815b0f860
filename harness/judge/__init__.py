"""From observations to verdicts, and from verdicts to claims. Everything here is pure: it runs and fetches nothing.

Start at `verdicts.py` for a run and a cell, and at `claims.py` for a record.
"""

"""The user's results folder: `ledger` keeps records and locks there, and `pages` draws all words and tables.

Start at `ledger/records.py`, or at `pages/answer.py`.
"""

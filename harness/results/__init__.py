"""The user's results folder: `storage` keeps records and locks there, and `pages` turns them into text and tables.

Start at `storage/records.py`, or at `pages/answer.py`.
"""

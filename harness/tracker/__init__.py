"""An issue tracker: answer its open issues, keep a comment on each, and record the maintainer's rulings.

Start at `triage.py`, or at `review_item.py` for `accept` and `dismiss`.
"""

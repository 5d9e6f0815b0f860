"""Tables, notes and pages. Each is a pure function of records and locks, so the same records give the same bytes.

Start at `answer.py`. It builds the answer that `table.py` shows as text and Markdown, and `site.py` as HTML.
`judge/claims.py` decides what may be claimed; the modules here only choose the words.
"""

"""Read a bug report: its code, its output, its packages and its versions. Nothing here runs a report's code.

1. `report` loads the text, and `parsed` takes it apart with `blocks`, `steps` and `shell`.
2. `interpret` and `frames` build the programs that the report may mean. Each is an `Interpretation`.
3. `packages` chooses the subject, and `versions` and `start_releases` choose the releases to try first.
4. After a run, `outcomes` says what each statement did, and `output_matcher` compares that with the report.

Start at `parsed.py`.
"""

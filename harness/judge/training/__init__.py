"""Compare the optimizer steps of two trainings (`baseline.py`), or of the ranks of one (`replicas.py`). Pure.

`assembly.py` puts the ranks' pieces together, `errors.py` measures, and `explanations.py` says what a difference means.
docs/training.md gives the rules in words.
"""

"""Find the packages that broke the tests, the releases that did it, and requirements with which the tests pass.

1. `runs.py` runs the user's command on both sides. A test is broken if it passes on the good side and fails on the
   bad side.
2. `causes.py` finds a cause: a smallest set of upgraded packages that breaks some of those tests. It bisects over
   mixes, which are the good side with only some packages upgraded (`mixes.py`).
3. `findings.py` investigates the cause. For each of its packages, `releases.py` finds the first release that breaks
   the tests, and the first that fixes them.
4. `advice.py` turns that into requirements, such as `widget<3`, and resolves the bad side again with them.
5. The tests are run with that advice. If some still fail, the search goes back to step 2 for the next cause.

`upgrade.py` has this loop, and `answer.py` turns what it found into the answer.
All packages and runs come through the protocols of `interfaces.py`, so a test can script them.
"""

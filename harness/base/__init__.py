"""What every other folder may use: stored values in `model`, this machine in `host`, errors and text helpers.

Start at `model/record.py`.
"""

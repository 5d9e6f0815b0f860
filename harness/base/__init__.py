"""What every other folder may use: the stored values in `model`, this machine in `host`, errors and wording.

Start at `model/record.py`.
"""

"""From a lock to a run: `images` lays out the files, `engines` confine a command, and `executors` run jobs.

Start at `executors/local.py`.
"""

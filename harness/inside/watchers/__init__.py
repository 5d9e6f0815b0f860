"""Hooks in every Python process of a rank, for events that do not end the probe.

They report uncaught errors, warnings, missing resources and test results. `watch.py` installs them.
"""

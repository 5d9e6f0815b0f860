"""The process of one rank. It runs the probe, and reports how the probe ended. Start at `probe.py`."""

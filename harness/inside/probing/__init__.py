"""The process of one rank: it runs the probe, and reports how that ended."""

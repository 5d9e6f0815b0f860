"""Hooks in every Python process of a rank, for what does not end the probe: stray errors, warnings and wants."""

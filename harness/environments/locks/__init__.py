"""Resolve a cell's requirements into a lock."""

"""Resolving: from what a cell asks for to its lock."""

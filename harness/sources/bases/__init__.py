"""Bases: the Python and the system under a cell's packages."""

"""Which cell to run next, to find a boundary and whose fault it is."""

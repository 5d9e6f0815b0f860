"""Packages: the index, resolving, locks and the store of unpacked wheels."""

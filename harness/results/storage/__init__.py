"""Records and locks on disk."""

"""Records, locks, rulings and tracker answers on disk."""

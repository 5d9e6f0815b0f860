"""Base images: the Python and the system files under a cell's packages. Start at `choice.py`."""

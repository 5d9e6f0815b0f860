"""Read a project: its files, its command, what it declares, and its locks. Nothing of it is executed."""

"""Read a project: its files, its command, what it declares, and its locks. None of its code is run.

Start at `project.py` for the project, and at `lock_files.py` for its locks.
"""

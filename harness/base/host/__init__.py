"""This machine: its cache, disk, threads and settings."""

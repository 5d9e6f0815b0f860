"""What runs in the container: standard library only, Python 3.7 and later.

The supervisor starts the launcher, the launcher starts a shim for each rank, and a shim runs the probe as its child.
Start at `supervision/supervisor.py`.

These modules observe; the coordinator judges. Every run pays for their imports, and the probe's process must look
like a fresh interpreter, so they import late and little.
"""

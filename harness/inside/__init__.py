"""The code that runs in the container. It uses only the standard library, and works on Python 3.7 and later.

The supervisor starts the launcher, the launcher starts a shim for each rank, and a shim runs the probe as its child.
Start at `supervision/supervisor.py`.

These modules only observe, and the host judges. Every run pays for their imports, and the probe's process must look
like a fresh interpreter. So they import late and little: no `typing`, `dataclasses` or `contextlib` in that process.
"""

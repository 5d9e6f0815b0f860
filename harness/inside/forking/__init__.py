"""Forked runs: import the heavy packages once, and fork later runs from the processes that did.

The first run in a container is a normal launch. After its leading imports, each rank leaves a copy of itself behind as
a *fork server*, and so does the launcher. Later runs fork their launcher and ranks from those servers:

    run   launcher   rank 0   rank 1
    1     starts c   starts a   starts b      a normal launch
    2     from c     from b     from c        forked
    3     from c     from c     from a        forked

A fork keeps its server's hash seed and addresses. So the ranks of one run never share a server, and a rank gets another
server in each run. A rank for which no server is left starts normally, and so adds one.

Start at `preloading.py`, which decides when a process may become a server. `server.py` is that server, and
`assignment.py` hands the servers out. The host compares forked runs with normal ones in `judge/forks.py`.
"""

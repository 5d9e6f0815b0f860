"""Record each rank's collectives, and find the first one on which the ranks disagree.

    recorder.py ─ one named pipe ─▶ monitor.py ─▶ alignment.py
    (each rank)                     (supervisor)   deadlock.py

The recorder is a kernel in torch's dispatcher, which every collective passes: those of DDP's C++ code too. torch's
flight recorder sees the same calls, but it lacks the root and the reduction, and must be dumped by a process that gloo
may have aborted. Ours reports each call before it starts.

The supervisor drops the calls on which the ranks agree, so its memory does not grow with their number.
"""

"""Record the gradients and the weights at each optimizer step, for `differs: training` and `differs: ranks`.

Each process summarises only what it holds, and calls no collective. A summary is a few random projections of a tensor
(`sketch.py`). Projections are linear, so the host adds up those of the shards, and gets those of the whole tensor.

Start at `recorder.py`, which has torch's hooks. `parameters.py` finds the model behind an optimizer and its wrappers.
The host compares in `judge/training`.
"""

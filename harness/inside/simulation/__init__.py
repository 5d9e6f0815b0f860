"""Simulated GPUs: run code that was written for CUDA and NCCL on a CPU, with gloo, by patching torch.

All Python code, torch's own too, sees tensors on `cuda:0`, and so takes its GPU paths. torch's C++ code sees only CPU
tensors. As in real torch, the device belongs to the storage, so views and `.data` share it (`placement.py`). A dispatch
mode gives each new tensor the device of its inputs (`operations.py`). The other modules replace the few calls that hand
a device to C++ without passing the dispatcher.

torch offers three other ways, and each loses something:

- A function mode does not see the tensors that C++ makes, such as gradients and DDP's buckets. It is also off inside
  every torch function that is written in Python.
- A tensor subclass changes `type(tensor)`, which libraries test, and cannot be assigned to a parameter's `.data`.
- An out-of-tree backend cannot be called "cuda", and needs a compiler on torch 2.4.

Whatever is not simulated must go through `gaps.py`, so that the run is not judged. Start at `install.py`.
"""

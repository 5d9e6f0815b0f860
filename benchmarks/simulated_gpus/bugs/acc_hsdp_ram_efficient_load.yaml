title: "cpu_ram_efficient_loading fails on a two-dimensional FSDP2 mesh"
source: https://github.com/huggingface/accelerate/pull/3740
probe: acc_hsdp_ram_efficient_load.py
matrix:
  accelerate: [1.10.1, 1.11.0]
python: "3.12"
pins:
  torch: 2.15.0
launcher: torchrun:4
variant: cuda-sim
timeout: 240
symptom:
  raises: RuntimeError
  message: "mesh_dim"

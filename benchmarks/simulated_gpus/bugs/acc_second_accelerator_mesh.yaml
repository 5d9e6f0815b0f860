title: "A second Accelerator() raises once the first was given a ParallelismConfig"
source: https://github.com/huggingface/accelerate/pull/3927
probe: acc_second_accelerator_mesh.py
matrix:
  accelerate: [1.12.0, 1.13.0]
python: "3.12"
pins:
  torch: 2.15.0
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: AttributeError
  message: "get_device_mesh"

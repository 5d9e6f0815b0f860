title: The same training on a CPU and on simulated GPUs
probe: speed.py
matrix: {torch: 2.15.0}
pins: {numpy: "*"}
python: 3.12
launcher: torchrun:2
variant: [cpu, cuda-sim]
env:
  WIDTH: 32
  STEPS: [10, 300]
symptom: {raises: Exception}

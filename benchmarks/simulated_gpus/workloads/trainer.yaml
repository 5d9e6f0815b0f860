title: Trainer trains a stand-in model under FSDP and ZeRO
probe: trainer.py
matrix: {transformers: 5.27.1}
pins: {torch: 2.15.0, accelerate: 1.16.0, deepspeed: 0.19.8}
python: 3.12
launcher: torchrun:2
variant: cuda-sim
env:
  MODE: [fsdp1, fsdp2, zero2, zero3]
inputs:
  - {hub: HuggingFaceTB/SmolLM2-135M-Instruct, tiny: true}
timeout: 300
runs: 1
symptom: {raises: Exception}

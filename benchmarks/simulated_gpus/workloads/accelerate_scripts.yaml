title: accelerate's own multi-GPU scripts pass
probe: accelerate_scripts.py
matrix: {accelerate: 1.16.0}
pins: {torch: 2.15.0, pytest: "*", datasets: "*", torchdata: "*"}
python: 3.12
launcher: [torchrun:2, torchrun:4]
variant: cuda-sim
env:
  SCRIPT: [test_script, test_sync, test_ops, test_merge_weights, test_ddp_comm_hook, test_distributed_data_loop]
timeout: 300
runs: 1
symptom: {raises: Exception}

title: What recording the collectives adds to a run
probe: overhead.py
matrix: {torch: 2.15.0}
pins: {numpy: "*"}
python: 3.12
launcher: torchrun:2
env: {WORK: [train, communicate], RECORDED: [1, 0]}
limits: {cpus: 2}
runs: 5
symptom: {raises: Exception}

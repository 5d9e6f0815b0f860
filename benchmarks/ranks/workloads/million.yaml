title: Memory does not grow with the number of collectives
probe: million.py
matrix: {torch: 2.15.0}
pins: {numpy: "*"}
python: 3.12
launcher: torchrun:2
env: {CALLS: [1000, 1000000]}
limits: {cpus: 2}
timeout: 900
runs: 1
symptom: {desync: true}

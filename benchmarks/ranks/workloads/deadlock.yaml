title: How soon a deadlock ends the run
probe: deadlock.py
matrix: {torch: 2.15.0}
pins: {numpy: "*"}
python: 3.12
launcher: torchrun:2
symptom: {desync: true}

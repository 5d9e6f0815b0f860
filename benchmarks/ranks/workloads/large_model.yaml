title: A large model is compared within the default limits
probe: large_model.py
matrix: {torch: 2.15.0}
pins: {numpy: "*"}
python: 3.12
launcher: torchrun:2
runs: 1
symptom: {differs: training, than: {launcher: python}}

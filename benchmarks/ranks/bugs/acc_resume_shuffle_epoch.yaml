title: "skip_first_batches shuffles a resumed epoch as if it were the first"
source: https://github.com/huggingface/accelerate/pull/4071
probe: acc_resume_shuffle_epoch.py
matrix:
  accelerate: [1.14.0, 1.15.0]
python: "3.12"
pins:
  torch: 2.15.0
args: [--resume]
timeout: 120
symptom:
  differs: training
  than: {args: []}
notes:
  - "The fix changed skip_first_batches in accelerate/data_loader.py, which now hands the loader's epoch to the new DataLoaderShard. The bug should act at step 7, the first after the resume, which sees other samples."

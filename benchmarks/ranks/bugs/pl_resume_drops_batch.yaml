title: "A run that resumes between epochs starts its loader twice, and loses the prefetched batch"
source: https://github.com/Lightning-AI/pytorch-lightning/pull/20775
probe: pl_resume_drops_batch.py
matrix:
  pytorch-lightning: [2.5.2, 2.5.3]
python: "3.12"
pins:
  torch: 2.15.0
  torchmetrics: 1.9.0
args: [--resume]
timeout: 240
symptom:
  differs: training
  than: {args: []}
notes:
  - "The fix changed _TrainingEpochLoop.on_run_start in pytorch_lightning/loops/training_epoch_loop.py, which no longer calls iter() again on a resume. The bug should act at step 4, the first after the resume, which sees the batch of step 5."

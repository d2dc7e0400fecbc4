# The task in sentiment.py, on generated reviews. Run it from the folder that holds both files.
seed_everything: 0
model:
  class_path: sentiment.TextClassifier
data:
  class_path: sentiment.Reviews
trainer:
  max_steps: 200
  val_check_interval: 50
checkpoint:
  monitor: val/accuracy

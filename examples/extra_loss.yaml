# A shorter kg.yaml, with the loss term in extra_loss.py. Run it from the folder that holds
# both files.
seed_everything: 0
model:
  class_path: extra_loss.FocusedPredictor
  init_args:
    encoder: edges
    scoring: complex
    dim: 32
    lambda_n3: 0.02
    lambda_entropy: 0.1
    lr: 0.003
    dropout:
      source: 0.3
    negatives:
      count: 512
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: sample
    batch_size: 256
trainer:
  max_steps: 400
  val_check_interval: 200
checkpoint:
  monitor: val/mrr

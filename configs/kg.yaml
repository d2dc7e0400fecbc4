# A2N on a generated graph of people, with rules of several hops and text. Works offline.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    encoder: edges
    scoring: complex
    dim: 64
    lambda_n3: 0.02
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
  max_steps: 2000
  val_check_interval: 500
checkpoint:
  monitor: val/mrr

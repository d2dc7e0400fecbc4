# A2N on WN18RR, in about 5 minutes on 2 cores.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    encoder: edges
    scoring: complex
    dim: 256
    lambda_n3: 0.1
    dropout:
      source: 0.1
    negatives:
      count: 1024
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: wn18rr
trainer:
  max_steps: 6000
  val_check_interval: 2000
checkpoint:
  monitor: val/mrr

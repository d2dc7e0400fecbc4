# A2N on FB15k-237.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    encoder: edges
    scoring: complex
    dim: 256
    lambda_n3: 0.05
    neighbours:
      hide: pair
    negatives:
      count: 1024
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: fb15k-237
trainer:
  max_steps: 2000
  val_check_interval: 1000
checkpoint:
  monitor: val/mrr

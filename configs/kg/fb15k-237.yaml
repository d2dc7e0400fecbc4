# A2N on FB15k-237, in about 6 minutes on 2 cores.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    encoder: edges
    scoring: complex
    dim: 256
    lambda_n3: 0.05
    lambda_relation_prediction: 1
    neighbours:
      hide: pair  # no held-out pair of this graph has an edge in training
    dropout:
      source: 0.1
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: fb15k-237
trainer:
  max_steps: 5000
  val_check_interval: 2500
checkpoint:
  monitor: val/mrr

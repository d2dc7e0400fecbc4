# Paths and ComplEx on FB15k-237, in about 20 minutes on one core with bf16.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    method: both
    paths:
      layers: 3
      nodes: 48
      edges: 16
      queries: 32
    encoder: none
    graph: inverse
    scoring: complex
    dim: 512
    lambda_n3: 0.06
    lambda_relation_prediction: 2
    neighbours:
      hide: pair  # no held-out pair of this graph has an edge in training
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: fb15k-237
trainer:
  max_steps: 8000
  val_check_interval: 8000
checkpoint:
  monitor: val/mrr

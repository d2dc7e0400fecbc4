# Paths and ComplEx on FB15k-237, in under 15 minutes on one core with bf16.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    method: both
    paths:
      layers: 3
      nodes: 32
      edges: 16
      queries: 32
    encoder: none
    graph: inverse
    scoring: complex
    dim: 256
    lambda_n3: 0.05
    lambda_relation_prediction: 1
    neighbours:
      hide: pair  # no held-out pair of this graph has an edge in training
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: fb15k-237
trainer:
  max_steps: 6000
  val_check_interval: 3000
checkpoint:
  monitor: val/mrr

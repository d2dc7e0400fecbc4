# Paths and ComplEx on WN18RR, in under 15 minutes on one core with bf16.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    method: both
    paths:
      layers: 5
      nodes: 256
      edges: 32
      queries: 16
    encoder: none
    graph: inverse
    scoring: complex
    dim: 256
    lambda_n3: 0.1
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: wn18rr
trainer:
  max_steps: 6000
  val_check_interval: 3000
checkpoint:
  monitor: val/mrr

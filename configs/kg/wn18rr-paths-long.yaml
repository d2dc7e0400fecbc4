# Paths and ComplEx on WN18RR, in about 20 minutes on one core with bf16.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    method: both
    paths:
      layers: 6
      nodes: 320
      edges: 32
      queries: 24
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
  max_steps: 8000
  val_check_interval: 8000
checkpoint:
  monitor: val/mrr

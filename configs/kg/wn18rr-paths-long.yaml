# Paths and ComplEx on WN18RR, sized for an hour on 2 cores. It has not been run at full length.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    method: both
    paths:
      layers: 6
      nodes: 400
      edges: 32
      queries: 32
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
  max_steps: 12000
  val_check_interval: 6000
checkpoint:
  monitor: val/mrr

# ComplEx on FB15k-237, in about 22 minutes, with no encoder and so with no evidence.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    encoder: none
    graph: inverse
    scoring: complex
    dim: 512
    lambda_n3: 0.06
    lambda_relation_prediction: 2
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: fb15k-237
trainer:
  max_steps: 12000
  val_check_interval: 3000
checkpoint:
  monitor: val/mrr

# A2N on UMLS, in under a minute.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    encoder: edges
    scoring: complex
    dim: 128
    lambda_n3: 0.005
    table_lr: 0.1
    neighbours:
      train: 32
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: umls
    batch_size: 256
trainer:
  max_steps: 1500
  val_check_interval: 250
checkpoint:
  monitor: val/mrr

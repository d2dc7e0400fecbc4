# The scorer in weighted_scorer.py, on Leyden's generated graph. Run it from the folder that holds
# both files.
seed_everything: 0
model:
  class_path: weighted_scorer.MixedPredictor
  init_args:
    encoder: none
    graph: inverse
    dim: 32
    lambda_n3: 0.01
    negatives:
      count: 128
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: sample
    batch_size: 256
trainer:
  max_steps: 200
  val_check_interval: 100
checkpoint:
  monitor: val/mrr

# A2N on FB15k-237 with the full softmax, sized for one GPU. It has not been tuned, or run on one.
seed_everything: 0
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    encoder: edges
    scoring: complex
    dim: 1024
    lambda_n3: 0.05
    lambda_relation_prediction: 1
    negatives:
      kind: all
    neighbours:
      train: 32
      train_mentions: 0  # reading text makes the host wait for the GPU
      hide: pair  # no held-out pair of this graph has an edge in training
    dropout:
      source: 0.1
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: fb15k-237
    batch_size: 2048
    eval_batch_size: 512
trainer:
  compile: true
  max_steps: 12000
  val_check_interval: 3000
checkpoint:
  monitor: val/mrr

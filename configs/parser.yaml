# A BiLSTM tagger and parser on a generated English treebank. Works offline.
seed_everything: 0
model:
  class_path: leyden.models.parser.DependencyParser
  init_args:
    hidden_dims: [96]
    bilstm:
      dim: 48
      hidden_dim: 64
    lr: 0.005
data:
  class_path: leyden.datamodules.parser.TreebankData
  init_args:
    dataset: sample
    batch_words: 300
trainer:
  max_steps: 800
  val_check_interval: 200
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/las

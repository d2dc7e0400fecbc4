# A smaller BiLSTM that parses greedily, for when speed matters more than the last point of LAS.
seed_everything: 0
model:
  class_path: leyden.models.parser.DependencyParser
  init_args:
    tags: upos_xpos
    lemmas: false
    features:
      - context @ s0..2 b0
    hidden_dims: [128]
    bilstm:
      dim: 64
      hidden_dim: 64
      layers: 2
    dropout: 0.2
    word_dropout: 0.1
    rare_dropout: 1
    optimizer: muon,steps=3,weight_decay=0.05
    lr: 0.01
    decode_words: 8000
data:
  class_path: leyden.datamodules.parser.TreebankData
  init_args:
    dataset: ewt
    batch_words: 1000
trainer:
  max_epochs: 16
  check_val_every_n_epoch: 8
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/las

# A BiLSTM tagger and parser on UD English EWT, in under 20 minutes on 2 cores.
seed_everything: 0
model:
  class_path: leyden.models.parser.DependencyParser
  init_args:
    features:
      - context @ s0..2 b0 s0.left s0.right s1.left s1.right
      - label,dim=24 @ s0.left s0.right s1.left s1.right
    hidden_dims: [200]
    bilstm:
      dim: 96
      hidden_dim: 160
      layers: 3
      head_dim: 128
    dropout: 0.3
    word_dropout: 0.1
    rare_dropout: 1
    optimizer: muon,steps=3,weight_decay=0.08
    lr: 0.01
    beam_size: 8
    head_weight: 0.5
data:
  class_path: leyden.datamodules.parser.TreebankData
  init_args:
    dataset: ewt
    batch_words: 1000
trainer:
  max_epochs: 28
  check_val_every_n_epoch: 14
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/las

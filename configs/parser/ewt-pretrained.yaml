# A parser on UD English EWT over a frozen RoBERTa. It needs the pretrained extra, and downloads
# 0.5 GB.
seed_everything: 0
model:
  class_path: leyden.models.parser.DependencyParser
  init_args:
    text_encoder: FacebookAI/roberta-base
    features:
      - context @ s0..2 b0 s0.left s0.right s1.left s1.right
      - label,dim=24 @ s0.left s0.right s1.left s1.right
    hidden_dims: [256]
    bilstm:
      dim: 96
      hidden_dim: 224
      layers: 2
      head_dim: 192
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
  max_epochs: 24
  check_val_every_n_epoch: 6
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/las

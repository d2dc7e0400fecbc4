# A larger BiLSTM on UD English EWT, sized for one GPU. It has not been tuned, or run on one.
seed_everything: 0
model:
  class_path: leyden.models.parser.DependencyParser
  init_args:
    features:
      - context @ s0..2 b0 s0.left s0.right s1.left s1.right
      - label,dim=24 @ s0.left s0.right s1.left s1.right
    hidden_dims: [400]
    bilstm:
      dim: 128
      hidden_dim: 400
      layers: 3
      head_dim: 256
    dropout: 0.4
    word_dropout: 0.1
    rare_dropout: 1
    optimizer: muon,steps=3,weight_decay=0.08
    lr: 0.008
    beam_size: 8
    head_weight: 0.5
    decode_words: 16000
data:
  class_path: leyden.datamodules.parser.TreebankData
  init_args:
    dataset: ewt
    batch_words: 4000
trainer:
  max_epochs: 60
  check_val_every_n_epoch: 10
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/las

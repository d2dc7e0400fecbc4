# SyntaxNet's window tagger and feed-forward parser on UD English EWT, in about 7 minutes.
seed_everything: 0
model:
  class_path: leyden.models.parser.DependencyParser
  init_args:
    encoder: none
    tags: upos_xpos
    features:
      - lower,dim=48 @ b0..3 s0..3 dependents
      - tag,dim=32 @ b0..3 s0..3 dependents
      - label,dim=24 @ dependents
      - suffix3,dim=16 @ b0..1 s0..2
      - shape,dim=8 @ b0..1 s0..2
    hidden_dims: [200, 200]
    tagger:
      features:
        - lower,dim=48 @ -2..2
        - shape,dim=16 @ -2..2
        - suffix1,dim=8 @ 0
        - suffix2,dim=16 @ -3..3
        - suffix3,dim=24 @ -1..1
        - suffix4,dim=24,min_count=2 @ 0
        - prefix1,dim=8 @ 0
        - prefix3,dim=24,min_count=2 @ 0
        - ngrams3,dim=48,min_count=2 @ 0
      hidden_dims: [200]
      steps: 25%
      lr: 0.006
      noisy_copies: 8
    dropout: 0.3
    hidden_dropout: 0.1
    word_dropout: 0.1
    rare_dropout: 2
    optimizer: adamw,beta2=0.98,weight_decay=0.1
    lr: 0.003
data:
  class_path: leyden.datamodules.parser.TreebankData
  init_args:
    dataset: ewt
    nonprojective: lift
    batching: states
    batch_size: 512
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 3
checkpoint:
  monitor: val/las

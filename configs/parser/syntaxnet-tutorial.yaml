# The settings of SyntaxNet's tutorial on UD English EWT: the gold reader, SGD and averaging.
seed_everything: 0
model:
  class_path: leyden.models.parser.DependencyParser
  init_args:
    encoder: none
    tags: xpos
    hidden_dims: [200, 200]
    tagger:
      hidden_dims: [128]
      steps: 33%
      optimizer: sgd,momentum=0.9
      lr_decay_steps: 3600
    initialisation: syntaxnet
    dropout: 0
    hidden_dropout: 0
    # Without this, the vector of unknown words would never be trained.
    word_dropout: 0.02
    l2: 0.0001
    optimizer: sgd,momentum=0.85
    lr: 0.08
    warmup: 0
    lr_decay: none
    lr_decay_steps: 4400
data:
  class_path: leyden.datamodules.parser.TreebankData
  init_args:
    dataset: ewt
    nonprojective: lift
    batching: reader
    batch_size: 32
trainer:
  max_epochs: 15
  val_check_interval: 5000
  log_every_n_steps: 100
checkpoint:
  monitor: val/uas
  every_n_steps: 5000
averaging:
  decay: 0.9999

# Global beam training of a parser/syntaxnet.yaml model, which --init_from names.
seed_everything: 0
model:
  class_path: leyden.models.parser.DependencyParser
  init_args:
    encoder: none
    tagger:
      steps: 0
    normalisation: global
    train_beam_size: 8
    beam_size: 8
    lr: 0.0005
data:
  class_path: leyden.datamodules.parser.TreebankData
  init_args:
    batching: sentences
    batch_words: 600
trainer:
  max_epochs: 3
  check_val_every_n_epoch: 1
  gradient_clip_val: 5.0
checkpoint:
  monitor: val/las

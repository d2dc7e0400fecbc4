# A phrase-based translator for your own parallel text. Give --data.root and --data.langs.
# It learns by counting, before the run's one step. The network is left untrained, and so is tiny.
seed_everything: 0
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    system: pbsmt
    lambda_parallel: 0
    dim: 4
    heads: 1
    feedforward_dim: 4
    encoder_layers: 1
    decoder_layers: 1
data:
  class_path: leyden.datamodules.nmt.TranslationData
  init_args:
    directions: from_first
    clean_pairs: true
    max_length: 400
trainer:
  max_steps: 1
checkpoint:
  monitor: val/bleu

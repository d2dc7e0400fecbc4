# English and French, both ways, from all the pairs of a generated sample. Works offline.
seed_everything: 0
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    dim: 96
    heads: 4
    feedforward_dim: 256
    encoder_layers: 2
    decoder_layers: 2
    dropout: 0.0
    lr: 0.004
    warmup: 10%
data:
  class_path: leyden.datamodules.nmt.TranslationData
  init_args:
    dataset: sample
    langs: [en, fr]
    vocab_size: 2000
    batch_tokens: 600
trainer:
  max_steps: 750
  val_check_interval: 250
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/bleu
  every_n_steps: 250
averaging:
  decay: 0.95

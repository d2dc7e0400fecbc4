# English to French on Multi30k, in a larger model with more dropout, sized for an hour on 2 cores.
seed_everything: 0
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    dim: 160
    heads: 4
    feedforward_dim: 512
    encoder_layers: 4
    decoder_layers: 3
    dropout: 0.2
    optimizer: muon,weight_decay=0.05
    lr: 0.007
    warmup: 5%
data:
  class_path: leyden.datamodules.nmt.TranslationData
  init_args:
    dataset: multi30k
    langs: [en, fr]
    directions: from_first
    vocab_size: 5000
    batch_tokens: 1800
trainer:
  max_steps: 7000
  val_check_interval: 3500
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/bleu
averaging:
  decay: 0.997

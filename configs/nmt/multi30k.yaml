# English to French on Multi30k, sized for a quarter of an hour on 2 cores.
seed_everything: 0
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    dim: 128
    heads: 4
    feedforward_dim: 512
    encoder_layers: 3
    decoder_layers: 2
    dropout: 0.1
    optimizer: muon,weight_decay=0.05
    lr: 0.008
    warmup: 5%
data:
  class_path: leyden.datamodules.nmt.TranslationData
  init_args:
    dataset: multi30k
    langs: [en, fr]
    directions: from_first
    vocab_size: 5000
    batch_tokens: 1300
trainer:
  max_steps: 5000
  val_check_interval: 2500
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/bleu
averaging:
  decay: 0.995

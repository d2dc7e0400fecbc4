# English to French on Multi30k, sized for one GPU. It has not been tuned, or run on one.
seed_everything: 0
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    dim: 256
    heads: 4
    feedforward_dim: 1024
    encoder_layers: 4
    decoder_layers: 4
    dropout: 0.3
    optimizer: muon,weight_decay=0.05
    lr: 0.004
    warmup: 5%
    decode_tokens: 100000
data:
  class_path: leyden.datamodules.nmt.TranslationData
  init_args:
    dataset: multi30k
    langs: [en, fr]
    directions: from_first
    vocab_size: 8000
    batch_tokens: 8000
trainer:
  compile: true
  max_steps: 4000
  val_check_interval: 1000
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/bleu
averaging:
  decay: 0.995

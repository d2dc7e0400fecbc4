# The whole unsupervised system on a generated English-French sample. Works offline.
# It keeps a little parallel text, 800 pairs, beside 5,600 monolingual lines of each language.
seed_everything: 0
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    dim: 96
    heads: 4
    feedforward_dim: 192
    encoder_layers: 2
    decoder_layers: 2
    dropout: 0.1
    language_embeddings: true
    lexical_shortcut: true
    optimizer: muon,weight_decay=0.05
    lr: 0.006
    warmup: 5%
    lambda_parallel: 1
    lambda_denoising: 0:1,40%:0
    lambda_back_translation: 25%:0,35%:1
    lambda_adversarial: 0:0.1,40%:0
    discriminator:
      layers: 2
      hidden_dim: 64
      smoothing: 0.1
data:
  class_path: leyden.datamodules.nmt.TranslationData
  init_args:
    dataset: sample-unpaired
    langs: [en, fr]
    terms:
      denoising: all
      back_translation: all
      discriminator: 1
    vocab_size: 2000
    batch_tokens: 400
    max_held_out: 100
trainer:
  max_steps: 380
  val_check_interval: 190
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/bleu
  every_n_steps: 190
averaging:
  decay: 0.95

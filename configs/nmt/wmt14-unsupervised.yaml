# UnsupervisedMT's reference settings for English and French (Lample et al. 2018), for your own
# files: give --data.root a folder with mono.en and mono.fr, and if you have them, val.L and test.L.
# It has NOT been run at full size. It needs a GPU, and pip install '.[skipgram]'.
seed_everything: 0
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    dim: 512
    heads: 8
    feedforward_dim: 2048
    encoder_layers: 4
    decoder_layers: 4
    encoder_pre_norm: false
    decoder_pre_norm: false
    dropout: 0.0
    label_smoothing: 0.0
    share_embeddings: false
    tie_output: false
    sharing:
      encoder_layers: 3
      decoder_layers: 3
    start:
      vectors_to_output: true
    lambda_denoising: 0:1,100000:0.1,300000:0
    lambda_back_translation: 1
    noise:
      shuffle: 3
      drop: 0.1
      blank: 0.2
    generation:
      refresh_steps: 1000
    optimizer: adam,beta1=0.5
    lr: 0.0001
    warmup: 0
    lr_decay: none
    beam_size: 1
data:
  class_path: leyden.datamodules.nmt.TranslationData
  init_args:
    langs: [en, fr]
    terms:
      parallel: none
      denoising: all
      back_translation: all
      generate_ahead: 100
    max_lines:
      mono: 10000000
    vocab_size: 60000
    vectors: skipgram
    batch_sentences: 32
trainer:
  max_steps: 1000000  # early stopping is meant to end it
  val_check_interval: 3906  # 500,000 sentences, at 32 in each of four directions
  gradient_clip_val: 5.0
checkpoint:
  # The original chooses by parallel validation text, as val/bleu/en-fr would.
  monitor: val/round_trip
early_stopping:
  patience: 11

# English and French with no parallel text, in a larger model that trains for twice as many steps.
seed_everything: 0
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    system: auto
    dim: 128
    heads: 4
    feedforward_dim: 512
    encoder_layers: 3
    decoder_layers: 2
    dropout: 0.1
    language_embeddings: true
    lexical_shortcut: true
    optimizer: muon,weight_decay=0.05
    lr: 0.005
    warmup: 5%
    lambda_warm_start: 50%:1,50.01%:0
    lambda_back_translation: 50%:0,50.01%:1
data:
  class_path: leyden.datamodules.nmt.TranslationData
  init_args:
    dataset: multi30k-unpaired
    langs: [en, fr]
    terms:
      parallel: none
      warm_start: all
      back_translation: all
    vectors: induced
    vocab_size: 6000
    copy_length: 3
    batch_tokens: 1000
    max_held_out: 250
trainer:
  max_steps: 2700
  val_check_interval: 675
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/round_trip
averaging:
  decay: 0.995

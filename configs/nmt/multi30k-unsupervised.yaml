# English and French with no parallel text, sized for a quarter of an hour on 2 cores.
seed_everything: 0
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    system: auto
    dim: 128
    heads: 4
    feedforward_dim: 384
    encoder_layers: 2
    decoder_layers: 2
    dropout: 0.1
    language_embeddings: true
    lexical_shortcut: true
    optimizer: muon,weight_decay=0.05
    lr: 0.005
    warmup: 5%
    lambda_warm_start: 60%:1,60.01%:0
    lambda_back_translation: 60%:0,60.01%:1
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
  max_steps: 1350
  val_check_interval: 450
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/round_trip
averaging:
  decay: 0.99

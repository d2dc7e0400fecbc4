# English and French with no parallel text, in a larger model, sized for an hour on 2 cores.
seed_everything: 0
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    system: auto
    dim: 160
    heads: 4
    feedforward_dim: 512
    encoder_layers: 3
    decoder_layers: 3
    dropout: 0.15
    language_embeddings: true
    lexical_shortcut: true
    optimizer: muon,weight_decay=0.05
    lr: 0.005
    warmup: 5%
    # The teacher's pairs fade out beside the model's own (Artetxe, Labaka and Agirre 2019).
    lambda_warm_start: 30%:1,85%:0
    lambda_back_translation: 30%:0,30.01%:1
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
  max_steps: 2800
  val_check_interval: 1400
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/round_trip
averaging:
  decay: 0.995

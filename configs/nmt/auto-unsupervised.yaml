# Your own monolingual text, with settings worked out from it. Give --data.root and --data.langs.
# It translates both ways, and no parallel text trains or selects the model.
seed_everything: 0
sizing: leyden.datamodules.nmt.sizing.unsupervised
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    system: auto
    language_embeddings: true
    lexical_shortcut: true
    optimizer: muon,weight_decay=0.05
    warmup: 5%
    lambda_warm_start: 60%:1,60.01%:0
    lambda_back_translation: 60%:0,60.01%:1
data:
  class_path: leyden.datamodules.nmt.TranslationData
  init_args:
    terms:
      parallel: none
      warm_start: all
      back_translation: all
    vectors: induced
    max_held_out: 250
trainer:
  gradient_clip_val: 1.0
checkpoint:
  monitor: val/round_trip

# Your own parallel text, with settings worked out from it. Give --data.root and --data.langs.
# It translates the first language into the others; --data.directions all trains every direction.
seed_everything: 0
sizing: leyden.datamodules.nmt.sizing.parallel
model:
  class_path: leyden.models.nmt.Translator
  init_args:
    optimizer: muon,weight_decay=0.05
    warmup: 5%
data:
  class_path: leyden.datamodules.nmt.TranslationData
  init_args:
    directions: from_first
    clean_pairs: true
trainer:
  gradient_clip_val: 1.0

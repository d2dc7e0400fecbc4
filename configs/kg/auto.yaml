# A2N on your own graph, sized and regularised from its statistics. Give --data.root.
seed_everything: 0
sizing: leyden.datamodules.kg.sizing.a2n
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    encoder: edges
    scoring: complex
data:
  class_path: leyden.datamodules.kg.TripleData
checkpoint:
  monitor: val/mrr

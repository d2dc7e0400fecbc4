# Paths and embeddings on your own graph, chosen and sized from its statistics. Give --data.root.
seed_everything: 0
sizing: leyden.datamodules.kg.sizing.auto
model:
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    scoring: complex
data:
  class_path: leyden.datamodules.kg.TripleData
checkpoint:
  monitor: val/mrr

# A parser for your own treebank over a frozen multilingual encoder, sized from the treebank.
# Give --data.root. It needs the pretrained extra, and downloads 1.1 GB.
seed_everything: 0
sizing: leyden.datamodules.parser.sizing.from_treebank
model:
  class_path: leyden.models.parser.DependencyParser
  init_args:
    text_encoder: FacebookAI/xlm-roberta-base
    word_dropout: 0.1
    rare_dropout: 1
    optimizer: muon,steps=3,weight_decay=0.08
    lr: 0.01
    beam_size: 8
    head_weight: 0.5
data:
  class_path: leyden.datamodules.parser.TreebankData
trainer:
  gradient_clip_val: 1.0

# A small network on generated pictures of shapes. Works offline.
seed_everything: 0
model:
  class_path: leyden.models.image.ImageClassifier
  init_args:
    network: whitened
    optimizer: muon,momentum=0.6,steps=3,normalise=true
    lr: 0.03
    filter_lr: 0.12
    head_lr: 0.0016
    label_smoothing: 0.2
data:
  class_path: leyden.datamodules.image.ImageData
  init_args:
    dataset: sample
    augment:
      shift: 2
      flip: 0.5
trainer:
  max_epochs: 4
  log_every_n_steps: 18
checkpoint:
  monitor: val/top1

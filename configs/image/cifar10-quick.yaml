# A narrow whitened network for under one epoch of CIFAR-10: 75% in well under a minute.
seed_everything: 0
model:
  class_path: leyden.models.image.ImageClassifier
  init_args:
    network: whitened
    widths: [32, 64, 128]
    optimizer: muon,momentum=0.6,steps=3,normalise=true
    lr: 0.03
    filter_lr: 0.12
    head_lr: 0.002
    warmup: 3%
    label_smoothing: 0.2
    flip_average: true
data:
  class_path: leyden.datamodules.image.ImageData
  init_args:
    dataset: cifar10
    batch_size: 128
    augment:
      flip: 0.5
      alternate_flips: true
trainer:
  max_steps: 300
checkpoint:
  monitor: val/top1

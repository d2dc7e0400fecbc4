# A wider whitened network on CIFAR-10, in an hour on 2 cores.
seed_everything: 0
model:
  class_path: leyden.models.image.ImageClassifier
  init_args:
    network: whitened
    widths: [48, 160, 256]
    optimizer: muon,momentum=0.6,steps=3,normalise=true
    lr: 0.02
    filter_lr: 0.075
    head_lr: 0.0008
    warmup: 3%
    label_smoothing: 0.2
    flip_average: true
    shift_average: true
data:
  class_path: leyden.datamodules.image.ImageData
  init_args:
    dataset: cifar10
    batch_size: 256
    augment:
      shift: 3
      erase: 8
      flip: 0.5
      alternate_flips: true
trainer:
  max_epochs: 28
  check_val_every_n_epoch: 4
checkpoint:
  monitor: val/top1

# A whitened network for CIFAR-10, sized for one GPU. It has not been tuned, or run on one.
seed_everything: 0
model:
  class_path: leyden.models.image.ImageClassifier
  init_args:
    network: whitened
    widths: [128, 384, 512]
    depth: 3
    optimizer: muon,momentum=0.6,steps=3,normalise=true
    lr: 0.02
    filter_lr: 0.075
    head_lr: 0.0008
    warmup: 3%
    label_smoothing: 0.2
    flip_average: true
data:
  class_path: leyden.datamodules.image.ImageData
  init_args:
    dataset: cifar10
    batch_size: 1024
    eval_batch_size: 1000
    augment:
      shift: 3
      erase: 8
      flip: 0.5
      alternate_flips: true
trainer:
  compile: true
  benchmark: true
  max_epochs: 40
  check_val_every_n_epoch: 5
checkpoint:
  monitor: val/top1

# A pretrained ResNet-18, fine-tuned on your own pictures: give --data.root.
seed_everything: 0
model:
  class_path: leyden.models.image.ImageClassifier
  init_args:
    network: resnet18.a1_in1k
    pretrained: true
    optimizer: adamw,weight_decay=0.05
    lr: 0.001
    head_lr: 0.003
    warmup: 10%
    lr_decay: cosine
    label_smoothing: 0.1
    flip_average: true
data:
  class_path: leyden.datamodules.image.ImageData
  init_args:
    size: 128
    batch_size: 32
    eval_batch_size: 50
    val_fraction: 0.1
    max_held_out: 500
    augment:
      crop_area: 0.6
      flip: 0.5
trainer:
  max_steps: 160
  val_check_interval: 80
  log_every_n_steps: 20
checkpoint:
  monitor: val/top1

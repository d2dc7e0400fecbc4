# The distributed fine-tuner's recipe, for a GPU and your own pictures. Not run at full size.
seed_everything: 1
model:
  class_path: leyden.models.image.ImageClassifier
  init_args:
    network: torchvision/resnet50
    pretrained: true
    optimizer: adam,beta1=0.9
    lr: 0.0001
    scale_lr: true
    warmup: 0
    lr_decay: none
data:
  class_path: leyden.datamodules.image.ImageData
  init_args:
    size: 224
    crop: null
    batch_size: 64
    eval_batch_size: 200
    num_workers: 4
    augment:
      crop_area: 0.08
      noise: 0.2
      vertical_flip: 0.5
      blur: 0.2
      tone: 0.3
      colour: 0.3
trainer:
  max_epochs: 3
checkpoint:
  monitor: val/top1

# The Gluon CIFAR-10 trainer's recipe: Adam, no augmentation, 120 epochs. Not run at full length.
# That trainer takes any network and rate; ResNet-20 and 0.001 are our choice.
seed_everything: 123
model:
  class_path: leyden.models.image.ImageClassifier
  init_args:
    network: cifar_resnet20
    init: xavier
    mean: [0.4914, 0.4822, 0.4465]
    std: [0.2023, 0.1994, 0.2010]
    optimizer: adam,beta1=0.9,weight_decay=0.0001
    lr: 0.001
    warmup: 0
    lr_decay: none
    # Its milestones are 30, 60 and 90, and each takes effect an epoch later.
    milestones: [31 epochs, 61 epochs, 91 epochs]
data:
  class_path: leyden.datamodules.image.ImageData
  init_args:
    dataset: cifar10
    batch_size: 32
trainer:
  max_epochs: 120
checkpoint:
  monitor: val/top1
  keep_every_n_steps: 15000  # ten epochs of CIFAR-10 on one device

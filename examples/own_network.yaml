# The network in own_network.py, on Leyden's generated shapes. Run it from the folder that holds
# both files.
seed_everything: 0
model:
  class_path: own_network.ConvNetClassifier
  init_args:
    channels: 32
    lr: 0.003
data:
  class_path: leyden.datamodules.image.ImageData
  init_args:
    dataset: sample
    batch_size: 32
    augment:
      flip: 0.5
trainer:
  max_epochs: 4
checkpoint:
  monitor: val/top1

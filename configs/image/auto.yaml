# For your own labelled pictures: give --data.root. Chooses the network, size and method from them.
seed_everything: 0
sizing: leyden.datamodules.image.sizing.classifier
model:
  class_path: leyden.models.image.ImageClassifier
  init_args:
    calibrate: true
data:
  class_path: leyden.datamodules.image.ImageData
  init_args:
    crop: null  # the whole picture, since what tells the classes apart may be at its sides
trainer:
  log_every_n_steps: 10

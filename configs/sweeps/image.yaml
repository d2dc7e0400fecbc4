# Learning rates, widths, smoothing and cropping for image.yaml.
name: image
program: leyden
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config
  - image.yaml
  - --config
  - ${args_json}
method: random
run_cap: 12
metric:
  name: val/top1
  goal: maximize
parameters:
  model.lr:
    distribution: log_uniform_values
    min: 0.01
    max: 0.1
  model.filter_lr:
    distribution: log_uniform_values
    min: 0.04
    max: 0.3
  model.widths:
    values: [[16, 32, 64], [32, 64, 128]]
  model.label_smoothing:
    values: [0.0, 0.1, 0.2]
  data.augment.crop_area:
    values: [null, 0.7]
early_terminate:
  type: hyperband
  min_iter: 2
  eta: 2

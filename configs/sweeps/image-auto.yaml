# Learning rate, smoothing and flips for image/auto.yaml. Give --data.root.
name: image-auto
program: leyden
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config
  - image/auto.yaml
  - --checkpoint.monitor=val/top1
  - --config
  - ${args_json}
method: bayes
run_cap: 12
metric:
  name: val/top1
  goal: maximize
parameters:
  model.lr:
    distribution: log_uniform_values
    min: 0.0003
    max: 0.03
  model.label_smoothing:
    values: [0.0, 0.1, 0.2]
  data.augment.flip:
    values: [0.0, 0.5]
early_terminate:
  type: hyperband
  min_iter: 1
  eta: 2

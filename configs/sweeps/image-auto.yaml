# The probe's penalty, the size and flips for image/auto.yaml. Give --data.root.
# Trials of one size share their cached features.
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
  - --checkpoint.monitor=val/macro_f1
  - --config
  - ${args_json}
method: bayes
run_cap: 12
metric:
  name: val/macro_f1
  goal: maximize
parameters:
  model.probe_penalty:
    distribution: log_uniform_values
    min: 0.001
    max: 10
  data.size:
    values: [112, 168, 224]
  data.augment.flip:
    values: [0.0, 0.5]

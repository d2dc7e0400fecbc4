# Learning rate and dropout for nmt/auto.yaml. Give --data.root and --data.langs.
name: nmt-auto
program: leyden
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config
  - nmt/auto.yaml
  - --checkpoint.monitor=val/chrf
  - --config
  - ${args_json}
method: bayes
run_cap: 12
metric:
  name: val/chrf
  goal: maximize
parameters:
  model.lr:
    distribution: log_uniform_values
    min: 0.002
    max: 0.016
  model.dropout:
    values: [0.0, 0.1, 0.2, 0.3]
early_terminate:
  type: hyperband
  min_iter: 1
  eta: 2

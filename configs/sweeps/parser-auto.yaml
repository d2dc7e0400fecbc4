# Learning rate and dropout for parser/auto.yaml. Give --data.root.
name: parser-auto
program: leyden
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config
  - parser/auto.yaml
  - --checkpoint.monitor=val/las
  - --config
  - ${args_json}
method: bayes
run_cap: 12
metric:
  name: val/las
  goal: maximize
parameters:
  model.lr:
    distribution: log_uniform_values
    min: 0.003
    max: 0.02
  model.dropout:
    values: [0.1, 0.2, 0.3, 0.4]
  model.word_dropout:
    values: [0.05, 0.1, 0.25]
early_terminate:
  type: hyperband
  min_iter: 1
  eta: 2

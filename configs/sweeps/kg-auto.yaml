# Regularisation and learning rate for kg/auto.yaml. Give --data.root.
name: kg-auto
program: leyden
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config
  - kg/auto.yaml
  - --checkpoint.monitor=val/mrr
  - --config
  - ${args_json}
method: bayes
run_cap: 12
metric:
  name: val/mrr
  goal: maximize
parameters:
  model.lambda_n3:
    distribution: log_uniform_values
    min: 0.003
    max: 0.2
  model.paths.dropout:
    values: [0.0, 0.1, 0.2]
  model.table_lr:
    distribution: log_uniform_values
    min: 0.05
    max: 0.5
early_terminate:
  type: hyperband
  min_iter: 1
  eta: 2

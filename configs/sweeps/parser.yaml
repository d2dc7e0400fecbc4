# Learning rate, dropout and hidden layers for parser.yaml.
name: parser
program: leyden
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config
  - parser.yaml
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
    min: 0.001
    max: 0.02
  model.dropout:
    distribution: q_uniform
    min: 0.0
    max: 0.4
    q: 0.1
  model.word_dropout:
    values: [0.1, 0.25, 0.5]
  model.hidden_dims:
    values: [[128], [256], [128, 128]]
early_terminate:
  type: hyperband
  min_iter: 1
  eta: 2

# Scoring, learning rate, regularisation and negatives for kg.yaml.
name: kg
program: leyden
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config
  - kg.yaml
  - --config
  - ${args_json}
method: bayes
run_cap: 12
metric:
  name: val/mrr
  goal: maximize
parameters:
  model.scoring:
    values: [complex, distmult]
  model.lr:
    distribution: log_uniform_values
    min: 0.001
    max: 0.01
  model.lambda_n3:
    distribution: log_uniform_values
    min: 0.005
    max: 0.1
  model.dropout.source:
    distribution: q_uniform
    min: 0.0
    max: 0.5
    q: 0.1
  model.negatives.count:
    values: [128, 256, 512]
early_terminate:
  type: hyperband
  min_iter: 1
  eta: 2

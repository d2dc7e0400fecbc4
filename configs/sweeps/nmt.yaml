# Learning rate, dropout, noise and the discriminator's weight for nmt.yaml.
name: nmt
program: leyden
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config
  - nmt.yaml
  - --config
  - ${args_json}
method: bayes
run_cap: 10
metric:
  name: val/bleu
  goal: maximize
parameters:
  model.lr:
    distribution: log_uniform_values
    min: 0.002
    max: 0.02
  model.dropout:
    distribution: q_uniform
    min: 0.0
    max: 0.3
    q: 0.05
  model.noise.drop:
    values: [0.05, 0.1, 0.2]
  model.lambda_adversarial:
    values: [0, "0:0.1,40%:0", "0:0.5,40%:0"]
early_terminate:
  type: hyperband
  min_iter: 1
  eta: 2

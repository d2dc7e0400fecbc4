seed_everything: 0
trainer:
  accelerator: auto
  devices: auto
  strategy: auto
  precision: null
  num_sanity_val_steps: 1
  enable_model_summary: false
  sync_batchnorm: false
  num_nodes: 1
  logger: null
  callbacks: null
  fast_dev_run: false
  max_epochs: null
  min_epochs: null
  max_steps: 12
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: 1
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: 4
  check_val_every_n_epoch: 1
  log_every_n_steps: 2
  enable_checkpointing: null
  enable_progress_bar: null
  accumulate_grad_batches: 1
  gradient_clip_val: 1.0
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: leyden.models.parser.DependencyParser
  init_args:
    encoder: none
    tags: all
    features:
    - lower,dim=4 @ s0 s1 b0
    - tag,dim=4 @ s0 b0
    - label @ s0.left
    hidden_dims:
    - 16
    bilstm:
      inputs: null
      dim: 48
      hidden_dim: 64
      layers: 2
      tag_layer: 1
      head_dim: null
    tagger:
      features:
      - lower,dim=4 @ -1..1
      - ngrams2,dim=4 @ 0
      hidden_dims:
      - 8
      steps: 6
      optimizer: null
      lr: null
      lr_decay_steps: null
      noisy_copies: 2
    initialisation: torch
    dropout: 0.2
    hidden_dropout: 0.2
    word_dropout: 0.1
    rare_dropout: 0.0
    normalisation: global
    train_beam_size: 3
    train_beam_steps: 50
    reset_output: false
    trainable: null
    lambda_tags: 1.0
    lambda_heads: 1.0
    l2: 0.001
    optimizer: adamw,beta2=0.98
    lr: 0.005
    warmup: 3%
    lr_decay: linear
    lr_decay_steps: null
    lr_decay_factor: 0.96
    beam_size: 2
    path_scores: auto
    head_weight: 1.0
    skip_punctuation: none
    n_best: 1
    output_format: conllu
    split_sentences: true
    max_sentence_length: 2000
    decode_words: 4000
data:
  class_path: leyden.datamodules.parser.TreebankData
  init_args:
    dataset: sample
    train_file: null
    val_file: null
    test_file: null
    vectors_file: null
    nonprojective: swap
    batching: sentences
    batch_size: 32
    batch_words: 60
    eval_batch_words: 300
    max_sentence_length: 2000
    input_format: auto
    root: null
    val_fraction: 0.05
    max_held_out: 2000
    split_seed: 0
    num_workers: 0
    pin_memory: null
    encoding: utf-8
    max_line_length: 1000000
    max_expansion: 200
init_from: null
lambdas:
  schedules: null
averaging:
  decay: 0.9
early_stopping:
  patience: null
  monitor: null
  mode: auto
  min_delta: 0.0
checkpoint:
  monitor: val/las
  mode: auto
  every_n_steps: 3
  keep_every_n_steps: null
  keep_last: null
wandb:
  mode: auto
  project: null
  entity: null
  name: null
  group: null
  tags: null
  timeout: 20.0
  log_exhibits: true
  log_model: false
optimizer: null
lr_scheduler: null

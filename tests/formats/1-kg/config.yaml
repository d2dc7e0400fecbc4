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
  gradient_clip_val: null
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
  class_path: leyden.models.kg.LinkPredictor
  init_args:
    encoder: edges
    attention: bilinear
    scoring: complex
    dim: 4
    graph: auto
    residual: true
    tanh: false
    neighbour_tables: false
    init_scale: 0.05
    neighbours:
      train: 16
      evaluation: 256
      train_mentions: 8
      evaluation_mentions: 64
      hide: edge
      path_length: 2
      path_stop: 0.1
    text:
      widths:
      - 3
      - 5
      - 7
      filters: 4
      activation: tanh
    dropout:
      entity: 0.1
      relation: 0.0
      neighbour: 0.0
      output: 0.0
      text: 0.1
      source: 0.3
    negatives:
      kind: shared
      count: 32
      by_degree: 0.5
    lambda_n3: 0.02
    lambda_relation_prediction: 0.1
    table_optimizer: row_adagrad
    table_lr: 0.3
    optimizer: adam,beta1=0.9
    lr: 0.003
    warmup: 0
    decay_from: 50%
    lr_decay: linear
    clip_per_tensor: false
    top_k: 10
    top_evidence: 5
    exclude_known: false
    per_relation: false
    val_candidates: null
    analysis_dir: null
    max_scores: 16777216
    log_projector: false
data:
  class_path: leyden.datamodules.kg.TripleData
  init_args:
    dataset: sample
    train_file: null
    val_file: null
    test_file: null
    names_file: null
    mentions_file: null
    sentences_file: null
    sentence_vectors_file: null
    max_sentences_per_pair: null
    mentions:
      separator: null
      min_length: 3
      max_length: null
      vocab_size: null
      min_count: 1
    separator: auto
    header: null
    columns: hrt
    unseen: keep
    test_fraction: 0.05
    batch_size: 32
    eval_batch_size: 256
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
  decay: null
early_stopping:
  patience: null
  monitor: null
  mode: auto
  min_delta: 0.0
checkpoint:
  monitor: val/mrr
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
optimizer: null
lr_scheduler: null

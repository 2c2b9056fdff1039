# @package _global_
total_steps: 1_500_000
algorithm:
  num_envs: 16
  batch_size: 64
  warm_up_steps: 10_000
  target_interval: 2000
  huber_delta: 1.0
  n_step: 3
  double_q: false
  exploration_fraction: 0.1
  exploration_persistence: 0.0
  learning_rate: 5.0e-4
  optimiser_epsilon: 1.0e-5
network:
  filters: [16, 32, 32]
  cnn_features: 256

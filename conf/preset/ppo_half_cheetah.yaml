# @package _global_
total_steps: 1_000_000
algorithm:
  num_envs: 8
  rollout_steps: 128
  gamma: 0.98
  gae_lambda: 0.92
  initial_log_std: -1.0
  entropy_weight: 0.0
  largest_kl: null
  learning_rate: 2.0e-4
  learning_rate_decay: linear
network:
  hidden: [128, 128]
  activation: relu

# @package _global_
total_steps: 2_000_000
algorithm:
  num_envs: 16
  rollout_steps: 8
  gae_lambda: 0.8
  entropy_weight: 0.005
  learning_rate: 7.0e-4
  learning_rate_decay: linear
  optimiser: adam
  normalise_observations: true
network:
  filters: [16, 32, 32]
  cnn_features: 256

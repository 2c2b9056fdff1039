# @package _global_
total_steps: 3_000_000
algorithm:
  num_envs: 16
  rollout_steps: 10
  gae_lambda: 0.9
  entropy_weight: 0.003
  learning_rate: 1.5e-3
  learning_rate_decay: linear
  optimiser: adam
  normalise_observations: true
  normalise_rewards: false
network:
  filters: [16, 32, 32]
  cnn_features: 256

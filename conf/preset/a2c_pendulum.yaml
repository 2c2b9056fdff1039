# @package _global_
total_steps: 1_000_000
algorithm:
  num_envs: 16
  rollout_steps: 8
  gamma: 0.95
  entropy_weight: 0.02
  optimiser: adam
  normalise_advantages: true
  gae_lambda: 0.9
  learning_rate: 2.0e-3
  learning_rate_decay: linear
  normalise_observations: true
  normalise_rewards: true

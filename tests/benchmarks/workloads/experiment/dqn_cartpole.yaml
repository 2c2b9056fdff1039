# @package _global_
defaults:
  - override /algorithm: dqn
  - override /environment: cartpole
  - override /preset: none

total_steps: 50_000
algorithm:
  num_envs: 1
  rollout_steps: 256
  updates: 128
  batch_size: 64
  replay_size: 100_000
  warm_up_steps: 1000
  target_interval: 10
  n_step: 1
  huber_delta: 1.0
  double_q: false
  final_epsilon: 0.04
  exploration_fraction: 0.16
  exploration_persistence: 0.0
  learning_rate: 2.3e-3
  learning_rate_decay: constant
  normalise_observations: false
  normalise_rewards: false
network:
  hidden: [256, 256]
  activation: relu
  orthogonal: false

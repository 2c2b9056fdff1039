# @package _global_
# The settings of minoring/DQN.
defaults:
  - override /algorithm: dqn
  - override /environment: breakout
  - override /preset: none

total_steps: 10_000_000
environment:
  history: 3
  full_action_space: true
algorithm:
  num_envs: 1
  rollout_steps: 4
  updates: 1
  batch_size: 32
  replay_size: 350_000
  warm_up_steps: 50_000
  target_interval: 40_000  # 10,000 updates
  gamma: 0.99
  n_step: 1
  huber_delta: 1.0
  double_q: false
  dueling: false
  final_epsilon: 0.1
  exploration_fraction: 0.1
  normalise_observations: false
  exploration_persistence: 0.0
  learning_rate: 2.5e-4
  learning_rate_decay: constant
  max_gradient_norm: 1.0e+30  # none
  optimiser: rmsprop_95
  optimiser_epsilon: 3.125e-10  # 1e-8 / 32, as the source sums its loss over the batch and ours is a mean
  held_out_states: 32_768
  normalise_rewards: false
network:
  orthogonal: false
evaluation:
  times: 40
  episodes: 10

# @package _global_
defaults:
  - override /algorithm: dqn
  - override /environment: pong
  - override /preset: none

total_steps: 10_000_000
algorithm:
  num_envs: 1
  rollout_steps: 4
  updates: 1
  batch_size: 32
  replay_size: 100_000
  warm_up_steps: 1000  # the Zoo waits 100,000 steps; only the steps after the warm-up are timed
  target_interval: 1000
  n_step: 1
  huber_delta: 1.0
  double_q: false
  final_epsilon: 0.01
  exploration_fraction: 1.0e-4  # so that the timed steps ask the network for actions, as nine tenths of a run do
  normalise_observations: false
  exploration_persistence: 0.0
  learning_rate: 1.0e-4
  learning_rate_decay: constant
  normalise_rewards: false

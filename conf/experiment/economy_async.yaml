# @package _global_
# The design of SDSMT-SC2AI's ResourceGather, which draws its settings at random. These did best in a search of its ranges.
# It learns from the minerals of all bases; environment.reward=last_base gives the source's reward.
defaults:
  - override /algorithm: async_q
  - override /environment: economy
  - override /preset: none

total_steps: 115_200_000  # 10,000 episodes for each worker
environment:
  masked: false
  feedback_weight: 1.0
  reward_scale: 1.0
algorithm:
  workers: 8
  num_envs: 1
  buffer_max: 720
  buffer_min: 480
  gamma: 0.99  # at 0.9 a drone's 12 s are beyond its horizon, and it learns to do nothing
  accuracy_weight: 10.0
  consistency_weight: 0.1
  advantage_weight: 1.0
  dueling: false
  initial_value: 10.0
  exploration: 0.99
  final_exploration: 0.002
  exploration_fraction: 0.8  # the source's 8,000 episodes are counted by one worker
  learning_rate: 1.0e-4
  learning_rate_decay: constant
  max_gradient_norm: 10.0
  normalise_observations: false
  normalise_rewards: false
network:
  hidden: [41, 41, 41]
  activation: selu
  orthogonal: false  # nearer to the source's small uniform weights
evaluation:
  times: 40
  episodes: 1

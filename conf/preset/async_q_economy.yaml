# @package _global_
total_steps: 5_000_000
algorithm:
  num_envs: 8
  buffer_max: 300  # a base takes 142 steps to build
  buffer_min: 100
  gamma: 0.995
  accuracy_weight: 100.0
  initial_value: 10.0
  exploration: 0.5
  final_exploration: 0.1  # with less, the values of actions that are not taken drift, and the policy with them
  learning_rate: 3.0e-3
  normalise_rewards: false
evaluation:
  episodes: 1  # neither the economy nor a greedy policy has any chance in it

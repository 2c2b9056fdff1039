# @package _global_
total_steps: 7_000_000
algorithm:
  num_envs: 16
  rollout_steps: 720
  epochs: 3
  batch_size: 1024
  gamma: 0.998
  gae_lambda: 0.98
  entropy_weight: 0.025  # with less, one seed in four settles at about 37,500
  largest_kl: null
  learning_rate: 2.0e-3
  learning_rate_decay: linear
evaluation:
  sample_actions: true  # it waits by chance, so its likeliest action at each step is often to wait for ever

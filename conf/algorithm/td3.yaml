# @package _global_
algorithm:
  _target_: rlsweep.algorithms.td3.TD3
  num_envs: 1  # parallel environments for each run
  rollout_steps: 1  # steps of each between bursts of updates
  updates: 1  # gradient steps of the critics in a burst
  batch_size: 256  # transitions in a gradient step
  replay_size: 1_000_000  # observations that the replay holds
  warm_up_steps: 1000  # of random play, before the first update
  exploration_persistence: null  # in that play, the chance of repeating an action; null is 0.9 for up to two, else 0
  gamma: 0.99  # discount
  n_step: 1  # rewards summed before bootstrapping
  tau: 0.005  # how far the targets move towards the actor and the critics at each update of the actor
  policy_delay: 2  # updates of the critics for each one of the actor
  exploration_noise: 0.1  # standard deviation, with actions scaled to [-1, 1]
  target_noise: 0.2  # the same, for the action in the critics' target
  target_noise_clip: 0.5  # the largest such noise
  learning_rate: 1.0e-3  # of the actor and the critics
  learning_rate_decay: constant  # or linear, to 0 at total_steps
  max_gradient_norm: 1.0e+30  # longer gradients are scaled down to this
  optimiser: adam  # adam, rmsprop, rmsprop_95, rmsprop_tf or rmsprop_deepmind
  optimiser_epsilon: 1.0e-8  # keeps the optimiser from dividing by 0
  normalise_observations: true  # by running statistics, which are saved with the agent
  normalise_rewards: true  # by their running root mean square; logged returns stay raw
  search_space:  # what `rlsweep tune` varies
    - algorithm.learning_rate=tag(log,interval(1e-4,3e-3))
    - algorithm.gamma=tag(near_one,interval(0.9,0.999))
    - algorithm.tau=tag(log,interval(0.002,0.05))
    - algorithm.exploration_noise=interval(0.05,0.5)

network:
  hidden: [256, 256]
  activation: relu
  orthogonal: false

# @package _global_
algorithm:
  _target_: rlsweep.algorithms.dqn.DQN
  num_envs: 8  # parallel environments for each run
  rollout_steps: 1  # steps of each environment between bursts of updates
  updates: 1  # gradient steps in a burst
  batch_size: 128  # transitions in a gradient step
  replay_size: 100_000  # frames that the replay holds
  warm_up_steps: 1000  # of random play, before the first update
  target_interval: 400  # agent steps between copies to the target network
  gamma: 0.99  # discount
  n_step: 5  # rewards summed before bootstrapping
  huber_delta: 100.0  # errors beyond it count linearly; with large values, 1 hides rare endings as outliers
  double_q: true  # the online network picks the next action, and the target network values it
  dueling: false  # separate heads for the state's value and each action's advantage
  final_epsilon: 0.02  # chance of a random action, once it has fallen from 1
  exploration_fraction: 0.4  # share of total_steps over which it falls
  exploration_persistence: 0.95  # times epsilon, the chance of repeating the last action, which sparse tasks need
  evaluation_epsilon: 0.05  # used if evaluation.sample_actions is set, as on Atari
  learning_rate: 2.0e-3
  learning_rate_decay: linear  # to 0 at total_steps, or constant
  max_gradient_norm: 10.0  # longer gradients are scaled down to this
  optimiser: adam  # adam, rmsprop, rmsprop_95, rmsprop_tf or rmsprop_deepmind
  optimiser_epsilon: 1.0e-8  # keeps the optimiser from dividing by 0
  normalise_observations: true  # by running statistics, which are saved with the agent; images lose their background
  normalise_rewards: true  # by their running root mean square; logged returns stay raw
  held_out_states: 512  # from random play; each row of metrics takes a pass over them for their largest and smallest Q
  search_space:  # what `rlsweep tune` varies
    - algorithm.learning_rate=tag(log,interval(1e-4,5e-3))
    - algorithm.gamma=tag(near_one,interval(0.9,0.999))
    - algorithm.final_epsilon=interval(0,0.2)
    - algorithm.exploration_fraction=interval(0.02,0.5)

network:
  activation: relu

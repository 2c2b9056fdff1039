# @package _global_
algorithm:
  _target_: rlsweep.algorithms.sac.SAC
  num_envs: 1  # parallel environments for each run
  rollout_steps: 1  # steps of each environment between bursts of updates
  updates: 1  # gradient steps in a burst
  batch_size: 256  # transitions in a gradient step
  replay_size: 1_000_000  # observations that the replay holds
  warm_up_steps: 1000  # of random play, before the first update
  exploration_persistence: null  # in that play, the chance of repeating an action; null is 0.9 for up to two, else 0
  gamma: 0.99  # discount
  n_step: 1  # rewards summed before bootstrapping
  tau: 0.005  # how far the target critics move towards the critics at each update
  initial_temperature: 1.0  # the weight of entropy, which is then learned
  target_entropy: -1.0  # for each dimension of the action
  learning_rate: 3.0e-4  # of the actor, the critics and the temperature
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
    - algorithm.target_entropy=interval(-2,0)

network:
  hidden: [256, 256]
  activation: relu
  orthogonal: false

# @package _global_
algorithm:
  _target_: rlsweep.algorithms.xqc.XQC
  num_envs: 1  # parallel environments for each run
  rollout_steps: 1  # steps of each environment between bursts of updates
  updates: 1  # gradient steps of the critics in a burst
  batch_size: 256  # transitions in a gradient step
  replay_size: 1_000_000  # observations that the replay holds
  warm_up_steps: 5000  # of random play, before the first update
  exploration_persistence: null  # in that play, the chance of repeating an action; null is 0.9 for up to two, else 0
  gamma: 0.99  # discount
  n_step: 1  # rewards summed before bootstrapping
  tau: 0.02  # how far the target critics move towards the critics at each update
  policy_delay: 2  # updates of the critics for each one of the actor
  critic_hidden: [128, 128]  # widths of the critics' layers; network.hidden has the actor's
  atoms: 51  # values that a critic's distribution is over
  largest_value: 5.0  # the atoms run from minus this to this
  initial_temperature: 0.01  # the weight of entropy, which is then learned
  target_entropy: -0.5  # for each dimension of the action
  learning_rate: 1.0e-3  # of the actor, the critics and the temperature
  learning_rate_decay: linear  # to a tenth at total_steps, or constant
  max_gradient_norm: 1.0e+30  # longer gradients are scaled down to this
  optimiser: adam  # adam, rmsprop, rmsprop_95, rmsprop_tf or rmsprop_deepmind
  optimiser_epsilon: 1.0e-8  # keeps the optimiser from dividing by 0
  normalise_observations: true  # by running statistics, which are saved with the agent
  normalise_rewards: true  # so that discounted returns fit the atoms; logged returns stay raw
  search_space:  # what `rlsweep tune` varies
    - algorithm.learning_rate=tag(log,interval(2e-4,4e-3))
    - algorithm.gamma=tag(near_one,interval(0.9,0.999))
    - algorithm.tau=tag(log,interval(0.005,0.1))
    - algorithm.target_entropy=interval(-2,0)

total_steps: 100_000

network:
  hidden: [128, 128]
  activation: relu
  normalisation: batch

_target_: rlsweep.algorithms.a2c.A2C
num_envs: 8  # parallel environments for each run
rollout_steps: 5  # steps of each environment between updates
gamma: 0.99  # discount
gae_lambda: 1.0  # 1 gives n-step returns, 0 the one-step error
value_weight: 0.5  # on the critic's squared error
entropy_weight: 0.0  # bonus for an undecided policy
initial_log_std: 0.0  # of continuous actions
learning_rate: 7.0e-4
learning_rate_decay: constant  # or linear, to 0 at total_steps
max_gradient_norm: 0.5  # longer gradients are scaled down to this
optimiser: rmsprop  # adam, rmsprop, rmsprop_95, rmsprop_tf or rmsprop_deepmind
optimiser_epsilon: 1.0e-5  # keeps the optimiser from dividing by 0
normalise_advantages: false  # to mean 0 and deviation 1 over each rollout
normalise_observations: true  # by running statistics, which are saved with the agent; images lose their background
normalise_rewards: true  # by the running deviation of the return; logged returns stay raw
search_space:  # what `rlsweep tune` varies
  - algorithm.learning_rate=tag(log,interval(1e-4,5e-3))
  - algorithm.gamma=tag(near_one,interval(0.95,0.9999))
  - algorithm.gae_lambda=tag(near_one,interval(0.8,0.995))
  - algorithm.entropy_weight=tag(log,interval(1e-5,0.03))
  - algorithm.initial_log_std=interval(-2,0.5)

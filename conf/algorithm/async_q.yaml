_target_: rlsweep.algorithms.async_q.AsyncQ
workers: 2  # processes
num_envs: 16  # parallel environments for each worker
buffer_max: 30  # steps of each environment in an update
buffer_min: 10  # the newest of those, which the next update sees again
gamma: 0.99  # discount
accuracy_weight: 10.0  # on (1 - gamma) * (q - return)^2
consistency_weight: 0.0  # on (q - the next step's value)^2
advantage_weight: 0.0  # bonus for q above the average Q; it favours the action taken, whatever came of it
dueling: true  # separate heads for the state's value and each action's advantage; the source has none
initial_value: 0.0  # where Q starts; above the true values, it keeps rare actions from being dropped
exploration: 0.9  # an episode's epsilon is this times a draw from Beta(1.25, 5.625), whose mean is 0.18
final_exploration: 0.002  # what that falls to
exploration_fraction: 0.8  # share of total_steps over which it falls
evaluation_epsilon: 0.05  # used if evaluation.sample_actions is set, as on Atari
learning_rate: 1.0e-3
learning_rate_decay: linear  # to 0 at total_steps, or constant
max_gradient_norm: 10.0  # longer gradients are scaled down to this
optimiser: adam  # adam, rmsprop, rmsprop_95, rmsprop_tf or rmsprop_deepmind
optimiser_epsilon: 1.0e-8  # keeps the optimiser from dividing by 0
normalise_observations: true  # by running statistics, which are saved with the agent; images lose their background
normalise_rewards: true  # by their running root mean square; logged returns stay raw
search_space:  # what `rlsweep tune` varies
  - algorithm.learning_rate=tag(log,interval(1e-4,5e-3))
  - algorithm.gamma=tag(near_one,interval(0.9,0.999))
  - algorithm.exploration=interval(0.2,1)

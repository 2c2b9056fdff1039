_target_: rlsweep.algorithms.ppo.PPO
num_envs: 16  # parallel environments for each run
rollout_steps: 128  # steps of each environment between updates
epochs: 10  # passes over each rollout
batch_size: 256  # samples in a gradient step
clip: 0.2  # how far from 1 the probability ratio still earns a reward
clip_decay: constant  # or linear, to 0 at total_steps
gamma: 0.995  # discount
gae_lambda: 0.98  # 1 gives n-step returns, 0 the one-step error
value_weight: 0.5  # on the critic's squared error
entropy_weight: 0.003  # bonus for an undecided policy
initial_log_std: null  # of continuous actions; null gives a deviation of 4 over their number, and at most 1
learning_rate: 1.0e-3
learning_rate_decay: linear  # to 0 at total_steps, or constant
largest_kl: 0.02  # the rate is held back while a rollout's updates move the policy further; null never does
max_gradient_norm: 0.5  # longer gradients are scaled down to this
optimiser: adam  # adam, rmsprop, rmsprop_95, rmsprop_tf or rmsprop_deepmind
optimiser_epsilon: 1.0e-5  # keeps the optimiser from dividing by 0
normalise_advantages: true  # to mean 0 and deviation 1 over each rollout
normalise_observations: true  # by running statistics, which are saved with the agent; images lose their background
normalise_rewards: true  # by the running deviation of the return; logged returns stay raw
search_space:  # what `rlsweep tune` varies
  - algorithm.learning_rate=tag(log,interval(2e-4,3e-3))
  - algorithm.gamma=tag(near_one,interval(0.97,0.9999))
  - algorithm.gae_lambda=tag(near_one,interval(0.9,0.999))
  - algorithm.entropy_weight=tag(log,interval(1e-4,0.02))
  - algorithm.initial_log_std=interval(-1.5,0.5)

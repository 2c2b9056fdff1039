a2c_cartpole:
  algorithm: {_target_: rlsweep.algorithms.a2c.A2C, entropy_weight: 0.0, gae_lambda: 1.0, gamma: 0.99, initial_log_std: 0.0,
    learning_rate: 0.0007, learning_rate_decay: constant, max_gradient_norm: 0.5, normalise_advantages: false, normalise_observations: false,
    normalise_rewards: false, num_envs: 8, optimiser: rmsprop, optimiser_epsilon: 1.0e-05, rollout_steps: 5, value_weight: 0.5}
  environment: {_target_: rlsweep.envs.ClassicControl, frames: 1, name: cartpole}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: null
    objective: max:return
    sample_actions: false
    times: 5
  network:
    activation: tanh
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: tanh
    memory: 64
    module: null
    normalisation: none
    orthogonal: true
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 500000
a2c_pong:
  algorithm: {_target_: rlsweep.algorithms.a2c.A2C, entropy_weight: 0.01, gae_lambda: 1.0, gamma: 0.99, initial_log_std: 0.0,
    learning_rate: 0.0007, learning_rate_decay: constant, max_gradient_norm: 0.5, normalise_advantages: false, normalise_observations: false,
    normalise_rewards: false, num_envs: 16, optimiser: rmsprop_tf, optimiser_epsilon: 1.0e-05, rollout_steps: 5, value_weight: 0.25}
  environment: {_target_: rlsweep.envs.Atari, clip_rewards: true, end_on_life_loss: true, frames: 1, full_action_space: false,
    game: pong, history: 4, name: pong, sticky_actions: 0.0}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: 27000
    objective: max:return
    sample_actions: true
    times: 2
  network:
    activation: tanh
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: tanh
    memory: 64
    module: null
    normalisation: none
    orthogonal: true
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 10000000
a2c_slow:
  algorithm: {_target_: rlsweep.algorithms.a2c.A2C, entropy_weight: 0.0, gae_lambda: 1.0, gamma: 0.99, initial_log_std: 0.0,
    learning_rate: 0.0007, learning_rate_decay: constant, max_gradient_norm: 0.5, normalise_advantages: false, normalise_observations: false,
    normalise_rewards: false, num_envs: 8, optimiser: rmsprop, optimiser_epsilon: 1.0e-05, rollout_steps: 5, value_weight: 0.5}
  environment:
    _target_: rlsweep.envs.Gymnasium
    frames: 1
    id: toy_envs:Busy-v0
    isolation: auto
    kwargs: {}
    masks: auto
    metrics: {}
    name: toy_envs:Busy-v0
    vector: true
    wrappers: []
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: null
    objective: max:return
    sample_actions: false
    times: 5
  network:
    activation: tanh
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: tanh
    memory: 64
    module: null
    normalisation: none
    orthogonal: true
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 1000000
a3c_cartpole:
  algorithm: {_target_: rlsweep.algorithms.a3c.A3C, entropy_weight: 0.01, gae_lambda: 1.0, gamma: 0.99, initial_log_std: 0.0,
    learning_rate: 0.0007, learning_rate_decay: constant, max_gradient_norm: 0.5, normalise_advantages: false, normalise_observations: false,
    normalise_rewards: false, num_envs: 8, optimiser: rmsprop, optimiser_epsilon: 1.0e-05, rollout_steps: 5, value_weight: 0.5,
    workers: 2}
  environment: {_target_: rlsweep.envs.ClassicControl, frames: 1, name: cartpole}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: null
    objective: max:return
    sample_actions: false
    times: 5
  network:
    activation: tanh
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: tanh
    memory: 64
    module: null
    normalisation: none
    orthogonal: true
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 5000000
atari_a2c:
  algorithm: {_target_: rlsweep.algorithms.a2c.A2C, entropy_weight: 0.01, gae_lambda: 1.0, gamma: 0.99, initial_log_std: 0.0,
    learning_rate: 0.0003, learning_rate_decay: constant, max_gradient_norm: 0.5, normalise_advantages: false, normalise_observations: false,
    normalise_rewards: false, num_envs: 4, optimiser: adam, optimiser_epsilon: 1.25e-10, rollout_steps: 20, value_weight: 0.25}
  environment: {_target_: rlsweep.envs.Atari, clip_rewards: true, end_on_life_loss: true, frames: 1, full_action_space: false,
    game: pong, history: 4, name: pong, sticky_actions: 0.0}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: 27000
    objective: max:return
    sample_actions: true
    times: 40
  network:
    activation: tanh
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: tanh
    memory: 64
    module: null
    normalisation: none
    orthogonal: true
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 40000000
atari_dqn:
  algorithm: {_target_: rlsweep.algorithms.dqn.DQN, batch_size: 32, double_q: false, dueling: false, evaluation_epsilon: 0.05,
    exploration_fraction: 0.1, exploration_persistence: 0.0, final_epsilon: 0.1, gamma: 0.99, held_out_states: 32768, huber_delta: 1.0,
    learning_rate: 0.00025, learning_rate_decay: constant, max_gradient_norm: 1.0e+30, n_step: 1, normalise_observations: false,
    normalise_rewards: false, num_envs: 1, optimiser: rmsprop_95, optimiser_epsilon: 3.125e-10, replay_size: 350000, rollout_steps: 4,
    target_interval: 40000, updates: 1, warm_up_steps: 50000}
  environment: {_target_: rlsweep.envs.Atari, clip_rewards: true, end_on_life_loss: true, frames: 1, full_action_space: true,
    game: breakout, history: 3, name: breakout, sticky_actions: 0.0}
  evaluation:
    baselines: []
    episodes: 10
    kwargs: {}
    max_episode_steps: 27000
    objective: max:return
    sample_actions: true
    times: 40
  network:
    activation: relu
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: relu
    memory: 64
    module: null
    normalisation: none
    orthogonal: false
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 10000000
cheetah_ga:
  algorithm: {_target_: rlsweep.algorithms.ga.GA, crossover: 0.0, elite_candidates: 10, elite_episodes: 30, elite_steps: null,
    final_mutation: 0.005, fitness_steps: null, mutation: 0.005, normalising_steps: 0, parents: 10, population: 2000}
  environment: {_target_: rlsweep.envs.Locomotion, frames: 1, name: half_cheetah}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: null
    objective: max:return
    sample_actions: false
    times: 5
  network:
    activation: tanh
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: tanh
    memory: 64
    module: null
    normalisation: none
    orthogonal: false
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 100000000
dqn_cartpole:
  algorithm: {_target_: rlsweep.algorithms.dqn.DQN, batch_size: 64, double_q: false, dueling: false, evaluation_epsilon: 0.05,
    exploration_fraction: 0.16, exploration_persistence: 0.0, final_epsilon: 0.04, gamma: 0.99, held_out_states: 512, huber_delta: 1.0,
    learning_rate: 0.0023, learning_rate_decay: constant, max_gradient_norm: 10.0, n_step: 1, normalise_observations: false,
    normalise_rewards: false, num_envs: 1, optimiser: adam, optimiser_epsilon: 1.0e-08, replay_size: 100000, rollout_steps: 256,
    target_interval: 10, updates: 128, warm_up_steps: 1000}
  environment: {_target_: rlsweep.envs.ClassicControl, frames: 1, name: cartpole}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: null
    objective: max:return
    sample_actions: false
    times: 5
  network:
    activation: relu
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [256, 256]
    kind: auto
    kwargs: {}
    last_activation: relu
    memory: 64
    module: null
    normalisation: none
    orthogonal: false
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 50000
dqn_pong:
  algorithm: {_target_: rlsweep.algorithms.dqn.DQN, batch_size: 32, double_q: false, dueling: false, evaluation_epsilon: 0.05,
    exploration_fraction: 0.0001, exploration_persistence: 0.0, final_epsilon: 0.01, gamma: 0.99, held_out_states: 512, huber_delta: 1.0,
    learning_rate: 0.0001, learning_rate_decay: constant, max_gradient_norm: 10.0, n_step: 1, normalise_observations: false,
    normalise_rewards: false, num_envs: 1, optimiser: adam, optimiser_epsilon: 1.0e-08, replay_size: 100000, rollout_steps: 4,
    target_interval: 1000, updates: 1, warm_up_steps: 1000}
  environment: {_target_: rlsweep.envs.Atari, clip_rewards: true, end_on_life_loss: true, frames: 1, full_action_space: false,
    game: pong, history: 4, name: pong, sticky_actions: 0.0}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: 27000
    objective: max:return
    sample_actions: true
    times: 2
  network:
    activation: relu
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: relu
    memory: 64
    module: null
    normalisation: none
    orthogonal: true
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 10000000
economy_async:
  algorithm: {_target_: rlsweep.algorithms.async_q.AsyncQ, accuracy_weight: 10.0, advantage_weight: 1.0, buffer_max: 720,
    buffer_min: 480, consistency_weight: 0.1, dueling: false, evaluation_epsilon: 0.05, exploration: 0.99, exploration_fraction: 0.8,
    final_exploration: 0.002, gamma: 0.99, initial_value: 10.0, learning_rate: 0.0001, learning_rate_decay: constant, max_gradient_norm: 10.0,
    normalise_observations: false, normalise_rewards: false, num_envs: 1, optimiser: adam, optimiser_epsilon: 1.0e-08, workers: 8}
  environment: {_target_: rlsweep.envs.Economy, feedback_weight: 1.0, frames: 1, masked: false, name: economy, reward: all_bases,
    reward_scale: 1.0}
  evaluation:
    baselines: []
    episodes: 1
    kwargs: {}
    max_episode_steps: null
    objective: max:return
    sample_actions: false
    times: 40
  network:
    activation: selu
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [41, 41, 41]
    kind: auto
    kwargs: {}
    last_activation: selu
    memory: 64
    module: null
    normalisation: none
    orthogonal: false
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 115200000
liftsim_a2c:
  algorithm: {_target_: rlsweep.algorithms.a2c.A2C, entropy_weight: 0.0002, gae_lambda: 1.0, gamma: 0.998, initial_log_std: 0.0,
    learning_rate: 0.0001, learning_rate_decay: linear, max_gradient_norm: 0.08, normalise_advantages: false, normalise_observations: false,
    normalise_rewards: false, num_envs: 25, optimiser: adam, optimiser_epsilon: 2.0e-11, rollout_steps: 5, value_weight: 0.25}
  environment:
    _target_: rlsweep.envs.LiftSim
    cars: 4
    costs: [0.0075, 2.5e-06, 0.025]
    decision_interval: 1
    floors: 10
    frames: 1
    name: liftsim
    staggered: false
    start_hour: 0
    traffic: daily
    view: baseline
  evaluation:
    baselines: [rule_dispatcher]
    episodes: 10
    kwargs: {}
    max_episode_steps: 172800
    objective: max:return
    sample_actions: true
    times: 100
  network:
    activation: relu
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [512, 256, 128]
    kind: auto
    kwargs: {}
    last_activation: tanh
    memory: 64
    module: null
    normalisation: none
    orthogonal: true
    residual: false
    shared: true
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 10000000000
ppo_cartpole:
  algorithm: {_target_: rlsweep.algorithms.ppo.PPO, batch_size: 256, clip: 0.2, clip_decay: linear, entropy_weight: 0.0, epochs: 20,
    gae_lambda: 0.8, gamma: 0.98, initial_log_std: 0.0, largest_kl: null, learning_rate: 0.001, learning_rate_decay: linear,
    max_gradient_norm: 0.5, normalise_advantages: true, normalise_observations: false, normalise_rewards: false, num_envs: 8,
    optimiser: adam, optimiser_epsilon: 1.0e-05, rollout_steps: 32, value_weight: 0.5}
  environment: {_target_: rlsweep.envs.ClassicControl, frames: 1, name: cartpole}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: null
    objective: max:return
    sample_actions: false
    times: 5
  network:
    activation: tanh
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: tanh
    memory: 64
    module: null
    normalisation: none
    orthogonal: true
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 100000
ppo_half_cheetah:
  algorithm: {_target_: rlsweep.algorithms.ppo.PPO, batch_size: 64, clip: 0.2, clip_decay: constant, entropy_weight: 0.0,
    epochs: 10, gae_lambda: 0.95, gamma: 0.99, initial_log_std: 0.0, largest_kl: null, learning_rate: 0.0003, learning_rate_decay: constant,
    max_gradient_norm: 0.5, normalise_advantages: true, normalise_observations: false, normalise_rewards: false, num_envs: 1,
    optimiser: adam, optimiser_epsilon: 1.0e-05, rollout_steps: 2048, value_weight: 0.5}
  environment: {_target_: rlsweep.envs.Locomotion, frames: 1, name: half_cheetah}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: null
    objective: max:return
    sample_actions: false
    times: 5
  network:
    activation: tanh
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: tanh
    memory: 64
    module: null
    normalisation: none
    orthogonal: true
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 1000000
ppo_pendulum:
  algorithm: {_target_: rlsweep.algorithms.ppo.PPO, batch_size: 256, clip: 0.2, clip_decay: constant, entropy_weight: 0.0,
    epochs: 2, gae_lambda: 0.95, gamma: 0.9, initial_log_std: 0.0, largest_kl: null, learning_rate: 0.001, learning_rate_decay: constant,
    max_gradient_norm: 0.5, normalise_advantages: true, normalise_observations: false, normalise_rewards: false, num_envs: 4,
    optimiser: adam, optimiser_epsilon: 1.0e-05, rollout_steps: 1024, value_weight: 0.5}
  environment: {_target_: rlsweep.envs.ClassicControl, frames: 1, name: pendulum}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: null
    objective: max:return
    sample_actions: false
    times: 5
  network:
    activation: relu
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: relu
    memory: 64
    module: null
    normalisation: none
    orthogonal: true
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 3000000
ppo_pong:
  algorithm: {_target_: rlsweep.algorithms.ppo.PPO, batch_size: 256, clip: 0.1, clip_decay: linear, entropy_weight: 0.01,
    epochs: 4, gae_lambda: 0.95, gamma: 0.99, initial_log_std: 0.0, largest_kl: null, learning_rate: 0.00025, learning_rate_decay: linear,
    max_gradient_norm: 0.5, normalise_advantages: true, normalise_observations: false, normalise_rewards: false, num_envs: 8,
    optimiser: adam, optimiser_epsilon: 1.0e-05, rollout_steps: 128, value_weight: 0.5}
  environment: {_target_: rlsweep.envs.Atari, clip_rewards: true, end_on_life_loss: true, frames: 1, full_action_space: false,
    game: pong, history: 4, name: pong, sticky_actions: 0.0}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: 27000
    objective: max:return
    sample_actions: true
    times: 2
  network:
    activation: tanh
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: tanh
    memory: 64
    module: null
    normalisation: none
    orthogonal: true
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 10000000
sac_half_cheetah:
  algorithm: {_target_: rlsweep.algorithms.sac.SAC, batch_size: 256, exploration_persistence: 0.0, gamma: 0.99, initial_temperature: 1.0,
    learning_rate: 0.0003, learning_rate_decay: constant, max_gradient_norm: 1.0e+30, n_step: 1, normalise_observations: false,
    normalise_rewards: false, num_envs: 1, optimiser: adam, optimiser_epsilon: 1.0e-08, replay_size: 1000000, rollout_steps: 1,
    target_entropy: -1.0, tau: 0.005, updates: 1, warm_up_steps: 1000}
  environment: {_target_: rlsweep.envs.Locomotion, frames: 1, name: half_cheetah}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: null
    objective: max:return
    sample_actions: false
    times: 5
  network:
    activation: relu
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [256, 256]
    kind: auto
    kwargs: {}
    last_activation: relu
    memory: 64
    module: null
    normalisation: none
    orthogonal: false
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 1000000
sac_pendulum:
  algorithm: {_target_: rlsweep.algorithms.sac.SAC, batch_size: 100, exploration_persistence: 0.0, gamma: 0.99, initial_temperature: 1.0,
    learning_rate: 0.001, learning_rate_decay: constant, max_gradient_norm: 1.0e+30, n_step: 1, normalise_observations: false,
    normalise_rewards: false, num_envs: 1, optimiser: adam, optimiser_epsilon: 1.0e-08, replay_size: 1000000, rollout_steps: 1,
    target_entropy: -1.0, tau: 0.005, updates: 1, warm_up_steps: 100}
  environment: {_target_: rlsweep.envs.ClassicControl, frames: 1, name: pendulum}
  evaluation:
    baselines: []
    episodes: 20
    kwargs: {}
    max_episode_steps: null
    objective: max:return
    sample_actions: false
    times: 5
  network:
    activation: relu
    by_name: false
    cnn_features: 512
    filters: [32, 64, 64]
    grid_features: 128
    grid_filters: 16
    hidden: [64, 64]
    kind: auto
    kwargs: {}
    last_activation: relu
    memory: 64
    module: null
    normalisation: none
    orthogonal: false
    residual: false
    shared: false
    smallest_grid: 5
    variance_epsilon: 1.0e-24
  total_steps: 100000

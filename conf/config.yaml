# Later entries beat earlier ones, and the command line beats them all.
defaults:
  - _self_
  - algorithm: ppo
  - environment: cartpole
  - hardware: auto
  - optional preset: ${algorithm}_${environment}
  - network: auto
  - experiment: null
  - override hydra/sweeper: grid
  - override hydra/launcher: batched
  - override hydra/job_logging: none

seed: 0  # every random stream of a run derives from it
total_steps: 1_000_000  # agent steps a run, rounded up to whole rollouts
name: rlsweep  # the MLflow experiment; any other also ends the folder's name, and stands for it in commands
init_from: null  # start from this agent's weights and statistics: a run, a checkpoint, or NAME/best
runs_dir: runs  # holds the results and the MLflow store
log_every: null  # steps between rows of metrics; null gives 20,000, or what makes 50 to 5,000 rows
checkpoint_seconds: 120  # between saves of all that a restart needs
keep_replay: null  # after a run has finished, so that `rlsweep resume` can extend it; null keeps up to 256 MB

stop:  # ends a run before total_steps, as finished
  score: null  # once an evaluation's objective reaches this
  minutes: null  # after training for this long
  every: null  # steps between the evaluations that look for the score; null is each time the steps have grown by a fifth

environment:
  frames: 1  # the agent sees this many of the latest observations

network:  # presets may change these; a file of the network group beats both
  kind: auto  # set by the network group
  module: null  # your own torch module, as my_file.MyEncoder, in front of the hidden layers
  kwargs: {}  # for that module
  by_name: false  # true gives that module a dict of the observation's parts
  hidden: [64, 64]  # widths of the dense layers; one large image of bytes has none
  activation: tanh  # relu or selu; convolutional networks always use relu
  last_activation: ${.activation}  # of the last hidden layer
  normalisation: none  # layer or batch: LayerNorm or BatchNorm before each activation
  residual: false  # true makes each hidden layer a residual block
  shared: false  # whether an actor and a critic share their layers; convolutional ones always do
  filters: [32, 64, 64]  # of the three convolutions on an image
  cnn_features: 512  # width of the dense layer after the convolutions
  smallest_grid: 5  # a grid, or an image among other parts, gets convolutions from this side up; null gives it none
  grid_filters: 16  # of the first convolution on a grid below 36x36
  grid_features: 128  # width of the dense layer after those
  memory: 64  # size of the LSTM
  orthogonal: true  # starting weights; false gives torch's defaults
  variance_epsilon: 1.0e-24  # added to a running variance before dividing by its root; far below any unit

evaluation:
  times: 5  # evenly spaced, the last at the end
  episodes: 20  # each time, on environments of their own
  sample_actions: false  # false plays the best action
  max_episode_steps: null  # an episode cut off here is reported as capped; null is the environment's limit, or else 10,000
  kwargs: {}  # evaluate on another split or variant: +evaluation.kwargs.KEY=VALUE
  objective: max:return  # picks the best checkpoint, ranks and tunes: min:info/cost, max:info/is_success, ...
  baselines: []  # rules that play the same episodes: random, or my_module.function(observation) -> action

episode_plot:  # a plot for each run, redrawn while it trains
  every: null  # steps between redraws; null draws none
  episodes: 80  # consecutive episodes to a point

hydra:
  job:
    name: rlsweep
  hydra_logging:
    root:
      level: WARNING  # at INFO, libraries print over the table
  output_subdir: null  # each run's folder has its config
  run:
    dir: ${runs_dir}/${now:%Y-%m-%d_%H-%M-%S_%f}${rlsweep.name_suffix:}
  sweep:
    dir: ${hydra.run.dir}
    subdir: .
  help:
    app_name: rlsweep
    template: |
      rlsweep trains reinforcement-learning agents, tracks them in MLflow and plots their rewards.

        rlsweep algorithm=ppo environment=acrobot seed=1
        rlsweep -m algorithm=a2c,ppo environment=cartpole,acrobot seed='range(4)'
        rlsweep -m algorithm.learning_rate=1e-4,3e-4,1e-3 seed=0,1,2 total_steps=2e5
        rlsweep environment=gymnasium environment.id=my_module:Maze-v0
        rlsweep tune algorithm=ppo environment=acrobot hydra.sweeper.minutes=2
        rlsweep check algorithm=sac environment=pendulum network.module=my_module.Encoder
        rlsweep list
        rlsweep resume SWEEP [total_steps=N] [seed='range(10)']
        rlsweep evaluate RUN_OR_SWEEP [+evaluation.kwargs.KEY=VALUE]
        rlsweep report SWEEP...
        rlsweep export RUN [--out agent.onnx]
        rlsweep ui

      SWEEP is a folder, a name or latest. RUN is a folder, SWEEP/best or SWEEP/NUMBER.

      == Choices (group=option) ==

      $APP_CONFIG_GROUPS
      == Settings (key=value) ==

      $CONFIG
      --hydra-help lists Hydra's own flags.

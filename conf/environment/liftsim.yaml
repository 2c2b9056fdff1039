# @package _global_
# The cars share one policy. Each has a row of the batch, and each row's decision counts as a step.
environment:
  _target_: rlsweep.envs.LiftSim
  name: liftsim  # in plots, tables and MLflow
  floors: 10
  cars: 4
  traffic: daily  # an office's day, or uniform
  view: calls  # a masked choice among the calls nearby; baseline is the published 286 features and 22 actions
  decision_interval: 4  # half-second steps between decisions
  costs: [0.01, 5.0e-6, 3.0]  # what is learned from: a second's wait, a joule, a give-up; the score is never changed
  staggered: true  # buildings start training at random times of day
  start_hour: 0  # of evaluation, and of training that is not staggered

evaluation:
  times: 1
  episodes: 10  # days
  sample_actions: true
  max_episode_steps: 172_800
  baselines: [rule_dispatcher]

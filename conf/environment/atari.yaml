# @package _global_
# Needs the atari extra.
environment:
  _target_: rlsweep.envs.Atari
  name: ${.game}  # in plots, tables and MLflow
  game: ???  # in snake case: space_invaders
  history: 4  # frames in an observation
  sticky_actions: 0.0  # chance that a frame repeats the last action; the ALE/*-v5 ids use 0.25
  full_action_space: false  # all 18 actions, or only those that the game uses
  clip_rewards: true  # learn from the sign of the reward; logged returns are always the game's score
  end_on_life_loss: true  # learn as if a lost life ended the episode; logged episodes are always whole games

evaluation:
  times: 2  # 20 games take as long as 40,000 steps of training
  sample_actions: true
  max_episode_steps: 27_000

episode_plot:
  every: 100_000

# Needs the box2d extra.
defaults:
  - gymnasium
  - _self_

name: lunar_lander
id: LunarLander-v3

# Dense layers, then an LSTM. For A2C and PPO.
defaults:
  - auto
  - _self_

kind: lstm

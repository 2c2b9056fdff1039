# Convolutions, then an LSTM. For A2C and PPO.
defaults:
  - auto
  - _self_

kind: cnn_lstm

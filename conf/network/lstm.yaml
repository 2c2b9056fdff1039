# Dense layers, then an LSTM. For A2C and PPO.
kind: lstm

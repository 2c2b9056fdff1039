# Dense layers, then an LSTM. For A2C, A3C and PPO.
kind: lstm

# Convolutions, then an LSTM. For A2C, A3C and PPO.
kind: cnn_lstm

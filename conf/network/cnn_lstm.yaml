# Convolutions, then an LSTM. For A2C and PPO.
kind: cnn_lstm

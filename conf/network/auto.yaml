kind: auto  # cnn for images and mlp otherwise
hidden: [64, 64]  # widths of the dense layers, without convolutions
activation: tanh  # or relu; convolutional networks always use relu
filters: [32, 64, 64]  # of the three convolutions
cnn_features: 512  # width of the dense layer after the convolutions
memory: 64  # size of the LSTM
orthogonal: true  # starting weights; false gives torch's defaults

# The convolutional network of Mnih et al. (2015).
kind: cnn

# The convolutional network of Mnih et al. (2015).
defaults:
  - auto
  - _self_

kind: cnn

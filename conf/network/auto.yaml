# cnn for images and mlp otherwise.
kind: auto

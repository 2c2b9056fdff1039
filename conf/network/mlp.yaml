# Dense layers. Images are flattened.
kind: mlp

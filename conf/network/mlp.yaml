# Dense layers. Images are flattened.
defaults:
  - auto
  - _self_

kind: mlp

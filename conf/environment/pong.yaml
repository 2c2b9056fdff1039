# @package _global_
defaults:
  - atari
  - _self_

environment:
  game: pong

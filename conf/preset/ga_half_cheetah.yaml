# @package _global_
# Trials are whole episodes: short ones breed fast gaits that fall over later.
total_steps: 30_000_000
algorithm:
  population: 256
  parents: 16
  mutation: 0.2
  final_mutation: 0.02
  elite_candidates: 5
  elite_episodes: 8
network:
  hidden: []

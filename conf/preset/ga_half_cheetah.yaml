# @package _global_
total_steps: 20_000_000
algorithm:
  population: 192
  parents: 12
  mutation: 0.15
  final_mutation: 0.02
  fitness_steps: 300
  elite_candidates: 4
  elite_episodes: 3
network:
  hidden: []

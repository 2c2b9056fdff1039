# @package _global_
total_steps: 20_000_000
algorithm:
  population: 96
  parents: 6
  mutation: 0.1
  final_mutation: 0.01
  fitness_steps: 200
  elite_candidates: 2
  elite_episodes: 1
network:
  hidden: []

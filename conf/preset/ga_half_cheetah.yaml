# @package _global_
total_steps: 20_000_000
algorithm:
  population: 640  # the gait is settled in the first generations, and a small population often takes a slow one
  parents: 32
  mutation: 0.2
  final_mutation: 0.03
  fitness_steps: 300
  elite_candidates: 4
  elite_episodes: 6
network:
  hidden: []

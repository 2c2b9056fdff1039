# @package _global_
# Short trials, or few parents, breed fast gaits that fall over later.
total_steps: 14_000_000
algorithm:
  population: 48
  parents: 14
  crossover: 1.0
  mutation: 0.18
  final_mutation: 0.05
  elite_candidates: 2
  elite_episodes: 3
network:
  hidden: []

_target_: rlsweep.algorithms.ga.GA
population: 100  # genomes in a generation, the elite among them
parents: 10  # the fittest, from which the next generation is bred
crossover: 0.0  # share of the children that start from the mean of all parents, in place of one
mutation: 0.05  # standard deviation of the noise on every weight
final_mutation: ${.mutation}  # what that has fallen to by total_steps
fitness_steps: null  # a genome's one episode is cut off here; null is the environment's own limit, or else 10,000
elite_candidates: 3  # the old elite and the fittest others, which are tested again
elite_episodes: 3  # fresh episodes for each of them
elite_steps: null  # the same for those
normalising_steps: 2000  # of random play, to fix the observation statistics; 0 leaves observations as they are
search_space:  # what `rlsweep tune` varies
  - algorithm.mutation=tag(log,interval(0.005,0.5))
  - algorithm.crossover=interval(0,1)

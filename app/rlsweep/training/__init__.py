"""Training one group of runs, whatever the algorithm."""

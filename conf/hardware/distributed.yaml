# Actors in other processes play the environments for A2C or PPO, and one learner updates.
defaults:
  - auto
  - _self_

device: cpu  # of the learner; actors use the CPU
actors: 2  # they share algorithm.num_envs; under torchrun, one less than its processes
interface: null  # such as eth0, to listen on a trusted network; null stays on loopback
actor_timeout: 300  # seconds for an actor to join, or to return a rollout, before the run fails

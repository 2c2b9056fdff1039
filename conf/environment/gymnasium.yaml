_target_: rlsweep.envs.Gymnasium
name: ${.id}  # in plots, tables and MLflow
id: ???  # a registered id; or module:NAME, for an id that it registers, a class, or a function that makes one
kwargs: {}  # for its constructor; add one with +environment.kwargs.KEY=VALUE
wrappers: []  # innermost first: a class such as gymnasium.wrappers.TimeAwareObservation, or {_target_: CLASS, KEY: VALUE}
metrics: {}  # a number in info is logged at an episode's last step, or as +environment.metrics.KEY=sum, mean, max or min
vector: true  # step it as a batch if it has the form of a VectorEnv
masks: auto  # where action masks are: info, observation, method or none
isolation: auto  # what a copy needs: none, a process of its own, or to be exclusive, the only one that exists

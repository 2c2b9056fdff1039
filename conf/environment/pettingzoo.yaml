_target_: rlsweep.envs.PettingZoo
name: ${.id}  # in plots, tables and MLflow
id: ???  # a module with a parallel_env; or module:NAME, for an id that it registers, a class, or a function that makes one
kwargs: {}  # for its constructor; add one with +environment.kwargs.KEY=VALUE
wrappers: []  # innermost first: a BaseParallelWrapper, or {_target_: CLASS, KEY: VALUE}
metrics: {}  # a number in the agents' infos is logged as their mean at the last step, or as +environment.metrics.KEY=sum
masks: auto  # where action masks are: info, observation or none
isolation: auto  # what a copy needs: none, a process of its own, or to be exclusive, the only one that exists

_target_: rlsweep.envs.Gymnasium
name: ${.id}  # in plots, tables and MLflow
id: ???  # a registered id, or module:id to import the module first
kwargs: {}  # for gymnasium.make; add one with +environment.kwargs.KEY=VALUE
wrappers: []  # innermost first: a class such as gymnasium.wrappers.TimeAwareObservation, or {_target_: CLASS, KEY: VALUE}

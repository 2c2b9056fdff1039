"""A job as an experiment file that trains it again."""

import yaml

from rlsweep.config.compose import PlannedRun
from rlsweep.config.users_files import BUILT_IN
from rlsweep.store.run import WHAT_IS_LEARNED

_GENERAL = {"rlsweep.envs.Gymnasium": "gymnasium", "rlsweep.envs.Atari": "atari"}


def as_experiment(run: PlannedRun) -> str:
    """It has every setting that bears on learning, so it does not drift with a preset."""
    config, environment = run.config, run.choices["environment"]
    if not (BUILT_IN / "environment" / f"{environment}.yaml").exists():  # Hydra takes only one --config-dir
        environment = _GENERAL.get(config["environment"]["_target_"], environment)
    groups = {"algorithm": run.choices["algorithm"], "environment": environment, "preset": "none"}
    content = {"defaults": [{f"override /{group}": choice} for group, choice in groups.items()]}
    content |= {key: config[key] for key in WHAT_IS_LEARNED}
    return f"# @package _global_\n# {run.record.configuration!a}\n{yaml.safe_dump(content, sort_keys=False)}"

"""Every algorithm on everything that Gymnasium ships, and on MiniGrid: it trains, or is refused with the reason."""

import importlib.util

import gymnasium
import pytest
import torch

from jobs import greedy_score, job, train, trainer_for
from rlsweep.config.pairing import check_pairing
from rlsweep.errors import UsageError

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

SHIPPED = [name for name, spec in gymnasium.registry.items() if str(spec.entry_point).startswith("gymnasium.")]
LEFT_OUT = "Pusher-v4", *(() if importlib.util.find_spec("jax") else ("phys2d/", "tabular/"))  # it needs MuJoCo 2
LEFT_OUT += () if importlib.util.find_spec("Box2D") else ("LunarLander", "BipedalWalker", "CarRacing")
ENVIRONMENTS = [(f"environment.id={name}",) for name in SHIPPED if not name.startswith(LEFT_OUT)]
ENVIRONMENTS += [
    ("environment.id=minigrid:MiniGrid-DoorKey-5x5-v0", f"environment.wrappers=[minigrid.wrappers.{wrapper}]")
    for wrapper in ("ImgObsWrapper", "FlatObsWrapper")
]
ROLLOUT = "num_envs=1", "rollout_steps=8"
REPLAY = *ROLLOUT, "warm_up_steps=8", "batch_size=4", "replay_size=100"
SMALL = {
    "a2c": ROLLOUT,
    "a3c": (*ROLLOUT, "workers=1"),
    "async_q": ("workers=1", "num_envs=1"),
    "dqn": (*REPLAY, "held_out_states=1"),
    "ga": ("population=4", "parents=3", "fitness_steps=4", "elite_steps=4", "elite_episodes=1", "normalising_steps=4"),
    "ppo": (*ROLLOUT, "epochs=1"),
    "sac": REPLAY,
}


def refusal(algorithm, spaces):
    if algorithm in ("dqn", "async_q") and spaces.action_kind != "discrete":
        return "needs discrete actions"
    if algorithm == "sac" and spaces.action_kind != "continuous":
        return "needs continuous actions"
    return "takes no images" if algorithm == "ga" and spaces.pixels else None


@pytest.mark.parametrize("environment", ENVIRONMENTS, ids=" ".join)
@pytest.mark.parametrize("algorithm", SMALL)
def test_it_trains_or_says_why_not(algorithm, environment):
    settings = "total_steps=32", "evaluation.max_episode_steps=5", *(f"algorithm.{s}" for s in SMALL[algorithm])
    one = job(f"algorithm={algorithm}", "environment=gymnasium", *environment, *settings)
    if reason := refusal(algorithm, one.spaces):
        with pytest.raises(UsageError, match=reason):
            check_pairing(one)
        return
    check_pairing(one)
    outcome = train(trainer := trainer_for(one), 32)
    assert not outcome.faults
    assert outcome.metrics and all(torch.as_tensor(values).isfinite().all() for values in outcome.metrics.values())
    assert abs(greedy_score(trainer, one, episodes=1)) < 1e4


def test_minigrids_mission_text_is_refused_by_name():
    with pytest.raises(UsageError, match=r"observation\['mission'\].*environment.wrappers"):
        check_pairing(job("environment=gymnasium", "environment.id=minigrid:MiniGrid-Empty-5x5-v0"))

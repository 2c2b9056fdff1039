"""A saved agent, loaded or exported, acts as the trainer's own policy does."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map

import camera_envs
import rlsweep
import toy_envs
import users_envs
from jobs import job, train, trainer_for
from rlsweep.agent.evaluate import evaluate
from rlsweep.agent.export import export
from rlsweep.agent.saved import Saved
from rlsweep.config.schema import stored_config
from rlsweep.envs.plain_spaces import as_plain
from rlsweep.errors import UsageError
from rlsweep.store import checkpoints

PENDULUM = "environment=gymnasium", "environment.id=Pendulum-v1"
CARTPOLE = "environment=gymnasium", "environment.id=CartPole-v1"
PICTURES = *toy_envs.overrides("Recall", pixels=True), "network.cnn_features=8"
QUICK = {
    "ppo": ("algorithm.rollout_steps=16", "algorithm.num_envs=2", "algorithm.learning_rate=0.01"),
    "dqn": ("algorithm.warm_up_steps=20", "algorithm.dueling=true", "algorithm.held_out_states=1"),
    "sac": ("algorithm.warm_up_steps=90", "algorithm.normalise_observations=true", "network.hidden=[16]"),
    "ga": ("algorithm.population=4", "algorithm.parents=3", "algorithm.elite_episodes=1"),
}
CASES = [
    ("a2c", *toy_envs.overrides("Match", actions="nested", rounds=5)),
    ("a2c", *toy_envs.overrides("Match", actions="far", rounds=5)),
    ("a2c", *toy_envs.overrides("Match", actions="integers", rounds=5)),
    ("a3c", *CARTPOLE, "network.module=own_things.Encoder"),
    ("async_q", *CARTPOLE),
    ("dqn", *toy_envs.overrides("Masked")),
    ("dqn", *PICTURES),
    ("ga", *PENDULUM),
    ("ppo", *PENDULUM, "algorithm.initial_log_std=1"),
    ("ppo", *PICTURES, "network=cnn_lstm"),
    ("ppo", *toy_envs.overrides("Masked", choices=2), "network=lstm"),
    ("sac", *toy_envs.overrides("Match", actions="box", rounds=5)),
    ("ppo", *camera_envs.overrides("Mirror"), "network.cnn_features=8", "network.normalisation=layer"),
    ("dqn", *camera_envs.overrides("Mirror", side=14), "network.normalisation=batch", "network.residual=true"),
]


def saved_policy(path, algorithm, *overrides):
    one = job(f"algorithm={algorithm}", "preset=none", "total_steps=1000", *QUICK.get(algorithm, ()), *overrides)
    train(trainer := trainer_for(one), 100)
    facts = {"step": 100, "config": stored_config(one, ()), "spaces": as_plain(one.spaces)}
    checkpoints.save(path, trainer.policy.state, 0, **facts)
    return one, trainer.policy


def flat(action):
    return np.hstack([np.ravel(part) for part in tree_leaves(action)])


def exported_program(path, suffix, sample):
    export(Saved.find(path, playing=False).evaluated(sample_actions=sample), out := path.with_suffix(suffix), False)
    if suffix == ".pt2":
        return torch.export.load(out).module()
    session = onnxruntime.InferenceSession(out)

    def program(*inputs):
        given = zip(session.get_inputs(), tree_leaves(inputs), strict=True)
        results = list(map(torch.tensor, session.run(None, {each.name: x.numpy() for each, x in given})))
        if session.get_outputs()[-1].name == "next_memory":
            return results[:-1], results[-1]
        return results if len(results) > 1 else results[0]

    return program


SUFFIXES = ".pt2", pytest.param(".onnx", marks=pytest.mark.slow)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("case", CASES, ids=" ".join)
def test_the_loaded_and_the_exported_agent_act_as_the_trained_one(case, suffix, tmp_path):
    one, policy = saved_policy(path := tmp_path / "latest.pt", *case)
    agent, program = rlsweep.load(path), exported_program(path, suffix, sample=False)
    env, spaces, memory = one.environment.make_one(), one.spaces, policy.blank_memory(1)
    exported_memory = [] if memory is None else [memory[0]]
    observation, info = env.reset(seed=0)
    for _ in range(30):
        mask = info.get("action_mask")
        encoded = spaces.encode_observation(observation, mask).astype(spaces.observation_dtype)
        trained, memory = policy.act(encoded[None, None], memory)
        expected, action = flat(spaces.decode_actions(trained[0])[0]), agent.act(observation, mask)
        assert env.action_space.contains(action)
        np.testing.assert_array_equal(flat(action), expected)

        inputs = [observation] if mask is None else [observation, np.hstack(mask)]
        exported = program(*tree_map(lambda x: torch.tensor(np.asarray(x))[None], inputs), *exported_memory)
        exported, *exported_memory = exported if exported_memory else [exported]
        np.testing.assert_allclose(flat(tree_map(lambda x: x.numpy(), exported)), expected, atol=1e-4)
        if exported_memory:
            torch.testing.assert_close(exported_memory[0], memory[0], atol=1e-4, rtol=0)

        observation, _, terminated, truncated, info = env.step(action)
        if terminated or truncated:
            observation, info = env.reset()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_a_sampling_program_tries_each_allowed_action_and_no_other(algorithm, suffix, tmp_path):
    saved_policy(path := tmp_path / "latest.pt", algorithm, *toy_envs.overrides("Masked"))
    masks = torch.tensor([[0, 1, 0, 1, 1]], dtype=torch.int8).repeat(3000, 1)
    torch.manual_seed(0)
    actions = exported_program(path, suffix, sample=True)(torch.zeros(3000, 1, dtype=torch.uint8), masks)
    assert actions.unique().tolist() == [1, 3, 4]


@pytest.mark.parametrize("form", ["action_mask", "method"])
def test_masks_of_every_form_hold_in_the_loaded_and_the_exported_agent(form, tmp_path):
    one, _ = saved_policy(path := tmp_path / "latest.pt", "ppo", *users_envs.overrides("Rules", form=form, choices=2))
    export(Saved.find(path).evaluated(sample_actions=True), tmp_path / "agent.pt2", log_model=False)
    arguments = [one.environment.make_one().reset(seed=0)[0], *[np.int8([1, 1, 0] * 2)] * (form == "method")]
    agent, program = rlsweep.load(path, sample=True), torch.export.load(tmp_path / "agent.pt2").module()
    assert set(np.ravel([agent.act(*arguments) for _ in range(100)])) == {0, 1}
    assert program(*tree_map(lambda x: torch.tensor(x).repeat(100, 1), arguments)).unique().tolist() == [0, 1]


def test_an_agent_drives_all_the_cars_of_the_gymnasium_liftsim(tmp_path):
    saved_policy(path := tmp_path / "latest.pt", "ppo", "environment=liftsim")
    agent, env = rlsweep.load(path), gymnasium.make("rlsweep.envs.gym:LiftSim-v0", view="calls")
    observation, info = env.reset(seed=0)
    assert env.action_space.contains(agent.act(observation, info["action_mask"]))
    with pytest.raises(ValueError, match="trained with an action mask"):
        agent.act(observation)


def test_a_nan_is_not_turned_into_an_action(tmp_path):
    saved_policy(path := tmp_path / "latest.pt", "a2c", *PENDULUM)
    with pytest.raises(ValueError, match="NaN"):
        rlsweep.load(path).act([0, np.nan, 0])


def test_the_interval_is_over_new_episodes(tmp_path, capsys):
    saved_policy(path := tmp_path / "best.pt", "a2c", *toy_envs.overrides("Lottery"))
    for seed in 0, 0, 1:
        evaluate(Saved.find(path).evaluated(episodes=400), seed, video=False)
    first, again, other = (line for line in capsys.readouterr().out.splitlines() if line.startswith("Return"))
    assert first == again != other
    low, _, high = first.rstrip(")").split()[-3:]
    assert float(high) - float(low) == pytest.approx(2 * 1.96 / 20, rel=0.1)


def test_a_checkpoints_config_cannot_call_a_function(tmp_path):
    saved_policy(path := tmp_path / "latest.pt", "a2c", *CARTPOLE)
    content = checkpoints.load(path)
    content["config"]["environment"]["wrappers"] = [{"_target_": "os.mkdir", "path": str(tmp_path / "made")}]
    checkpoints.write(path, **content)
    with pytest.raises(UsageError, match="not a subclass of Wrapper"):
        evaluate(Saved.find(path), 0, video=False)
    assert not (tmp_path / "made").exists()

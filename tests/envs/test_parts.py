"""Observations with images or grids among their parts, and stacks of frames."""

import dataclasses
from contextlib import closing

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import commands
import rlsweep
import toy_envs
from camera_envs import Blink, overrides
from jobs import assert_identical, greedy_score, job, rows, train, trainer_for
from rlsweep.checks import agent, trainer
from rlsweep.config.pairing import check_pairing
from rlsweep.config.schema import as_config, parse_job
from rlsweep.envs import Spaces
from rlsweep.envs.parts import Packing, parts_of
from rlsweep.errors import UsageError
from rlsweep.nn import Backend, normaliser_for
from rlsweep.nn.parts import GridConvolutions, cut_out
from rlsweep.streams import Streams

QUICK_PPO = "algorithm.num_envs=8", "algorithm.rollout_steps=32", "algorithm.learning_rate=2e-3"
QUICK_PPO += "algorithm.learning_rate_decay=constant", "algorithm.gamma=0.99"


def box(*shape, dtype=np.uint8, low=0, high=255):
    return spaces.Box(low, high, shape, dtype)


@pytest.mark.parametrize(
    ("space", "image"),
    [
        (box(40, 30, 3), (3, 40, 30)),
        (box(3, 40, 30), (3, 40, 30)),
        (box(7, 7, 20), (20, 7, 7)),
        (box(20, 7, 7), (20, 7, 7)),
        (box(10, 10, 4, dtype=bool, high=1), (4, 10, 10)),
        (spaces.MultiBinary([6, 7]), (1, 6, 7)),
        (box(32, 32, dtype=np.float32, high=1), (1, 32, 32)),
        (box(5, 5, dtype=np.float32, high=1), None),
        (box(60, 20, dtype=np.float32, low=-np.inf, high=np.inf), None),
        (box(500), None),
    ],
)
def test_what_counts_as_an_image(space, image):
    assert parts_of(spaces.Dict(a=spaces.Discrete(3), b=space))[1].image == image


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.sampled_from([(6, 5, 2), (2, 6, 5), (6, 5)]), st.sampled_from([255, 9]), st.integers(1, 3), st.integers(0, 99)
)
def test_an_image_comes_back_whole_from_a_stack_of_frames_and_from_bytes(shape, high, frames, seed):
    space = spaces.Dict(a=box(3, dtype=np.float32), b=spaces.Tuple([box(*shape, high=high), spaces.Discrete(4)]))
    space.seed(seed)
    described, seen = Spaces(space, spaces.Discrete(2), masked=True), [space.sample() for _ in range(frames)]
    flat, part = np.float32([described.encode_observation(each) for each in seen]), described.parts[1]
    images = [each["b"][0] for each in seen]
    expected = np.concatenate([x.transpose(2, 0, 1) if shape[-1] == 2 else x.reshape(-1, 6, 5) for x in images])
    cut = cut_out(torch.from_numpy(flat).view(1, 1, -1), part, frames)[0, 0]
    np.testing.assert_allclose(cut * part.byte_unit, expected, rtol=1e-6)
    packing = Packing([part], described.frame_size)
    assert (part.name, packing.bytes) == ("b/0", part.size + 4 * (3 + 4 + 2))
    np.testing.assert_array_equal(packing.unpack(packing.pack(flat)), flat)


@pytest.mark.parametrize("sides", [(5, 5), (13, 7), (30, 35), (6, 26)])
def test_a_grids_convolutions_see_every_cell(sides):
    network = GridConvolutions((2, *sides), 4, 5, lambda inputs, outputs: torch.ones(1, inputs + 1, outputs), Backend())
    grid = torch.ones(1, 1, 2, *sides, requires_grad=True)
    features = network(grid)
    assert features.shape == (1, 1, 5)
    assert torch.autograd.grad(features.sum(), grid)[0].min() > 0


def test_an_image_is_standardised_by_channel_and_a_mask_is_left_alone():
    space = spaces.Dict(grid=box(5, 5, 2, dtype=np.float32), x=box(1, dtype=np.float32))
    described, chance = Spaces(space, spaces.Discrete(2), masked=True), np.random.default_rng(0)
    grid = chance.normal([1e-6, 1e5], [1e-7, 1e4], (60, 5, 5, 2)) * np.linspace(1, 1.1, 5)[:, None]
    batch = np.float32([[described.encode_observation({"grid": x, "x": [x.sum()]}, [1, 0]) for x in grid]])
    prepare = normaliser_for(job().network, described, True, 1, Backend())
    for part in np.split(batch, [1, 25], 1):
        prepare.learn(part.copy())
    inputs = prepare(batch)
    np.testing.assert_allclose(
        inputs[0, :, :50], ((grid - grid.mean((0, 1, 2))) / grid.std((0, 1, 2))).reshape(60, 50), atol=1e-4
    )
    assert inputs[0, :, 50].std(correction=0) == pytest.approx(1, abs=1e-3)
    assert inputs[0, :, 51:].unique(dim=0).tolist() == [[1, 0]]
    torch.testing.assert_close(prepare.as_tensor_function()(torch.from_numpy(batch)), inputs)


@pytest.mark.parametrize(
    ("settings", "kwargs"),
    [
        (QUICK_PPO, {"side": 8}),
        ((*QUICK_PPO, "network.module=camera_envs.ByName", "network.by_name=true"), {"side": 8}),
        pytest.param(QUICK_PPO, {"dtype": "float32", "brightness": 1e-5, "layout": "first"}, marks=pytest.mark.slow),
        pytest.param(QUICK_PPO, {"side": 20, "nest": "tuple", "layout": "none"}, marks=pytest.mark.slow),
        pytest.param(("algorithm=dqn",), {"side": 8}, marks=pytest.mark.slow),
        pytest.param(
            ("algorithm=sac", "network.hidden=[64,64]", "algorithm.num_envs=4"),
            {"side": 8, "continuous": True},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_it_learns_what_needs_both_an_image_and_a_vector(settings, kwargs):
    def learns(seed):
        one = job(*overrides("Mirror", **kwargs), "total_steps=6000", f"seed={seed}", *settings)
        learner = trainer_for(one)
        assert greedy_score(learner, one) < 7
        train(learner, one.total_steps)
        return greedy_score(learner, one) > 9.5

    assert any(map(learns, range(4)))  # a seed may settle on a guess, but none can win without both parts


def test_bytes_stay_bytes_in_the_replay():
    state = trainer_for(job(*overrides("Camera"), "algorithm=dqn", "algorithm.replay_size=100")).state
    assert state["replay.ring.frames"].shape[-1] == 40 * 40 * 3 + 2 * 4


@pytest.mark.parametrize(
    "settings",
    [
        (*overrides("Mirror", side=14), "environment.frames=2", "network=cnn_lstm"),
        (*overrides("Mirror", side=6), "environment.frames=3", "algorithm=dqn"),
        (*overrides("Mirror", continuous=True), "algorithm=sac"),
        (*overrides("Mirror", side=8), "network.module=camera_envs.ByName", "network.by_name=true"),
        (*overrides("Camera", nest="alone"), "environment.frames=2"),
        (*overrides("Camera", side=6, nest="alone", dtype="bool"), "algorithm=ga"),
        (*toy_envs.overrides("Masked"), "environment.frames=2", "algorithm=dqn"),
    ],
)
@pytest.mark.slow
def test_they_keep_the_contract(settings):
    one = job(*settings)
    checks = trainer.resumed_against_straight, agent.loaded_against_trained, agent.exported_against_loaded
    checks += (
        ()
        if one.trains_alone or one.spreads_over_cores
        else (trainer.alone_against_grouped, trainer.fast_against_plain)
    )
    assert [check(one) for check in checks] == [("ok", "")] * len(checks)


@pytest.mark.gpu
@pytest.mark.parametrize(("algorithm", "side"), [("ppo", 40), ("dqn", 40), ("sac", 40), ("ppo", 8), ("dqn", 20)])
def test_a_group_learns_on_a_gpu(algorithm, side):
    one = job(
        *overrides("Mirror", side=side, continuous=algorithm == "sac"),
        f"algorithm={algorithm}",
        "total_steps=6000",
        *QUICK_PPO[: 3 if algorithm == "ppo" else 1],
    )
    notices = []
    learner = trainer_for(one, dataclasses.replace(one, seed=1), device="cuda", bf16=True, notify=notices.append)
    train(learner, one.total_steps)
    assert greedy_score(learner, one).min() > 9
    assert not notices


def test_a_stored_config_keeps_its_dense_network():
    config = as_config(job(*overrides("Camera")))
    assert "convolutions on camera (3x40x40) and a dense layer on 2 other" in parse_job(config).network.describe(
        parse_job(config).spaces
    )
    del config["network"]["smallest_grid"]
    stored = parse_job(config)
    assert stored.network.describe(stored.spaces) == "4,802 inputs, then dense layers of [64, 64]"
    assert not stored.network.packing(stored.spaces)


def test_frames_are_the_latest_observations_of_one_episode():
    stacked, single = (job(f"environment.frames={frames}").environment.make(2, 3, 1) for frames in (3, 1))
    with closing(stacked), closing(single):
        stacked.reset(Streams([0, 1], "envs")), single.reset(Streams([0, 1], "envs"))
        seen, endings = {at: [single.observation[at]] * 3 for at in np.ndindex(2, 3)}, 0
        for _ in range(30):
            step, own = (envs.step(np.ones((2, 3, 1), np.int64)) for envs in (stacked, single))
            for at, frames in seen.items():
                assert (
                    step.final_observation[at].tolist() == np.ravel([*frames[-2:], own.final_observation[at]]).tolist()
                )
                frames += [single.observation[at]] * (3 if own.terminated[at] else 1)
                assert stacked.observation[at].tolist() == np.ravel(frames[-3:]).tolist()
            endings += own.terminated.sum()
    assert endings > 6


def test_frames_are_saved_with_an_environment_that_can_be():
    one = job("environment.frames=3", "algorithm=a2c")
    straight, resumed = trainer_for(one), trainer_for(one)
    train(straight, 200)
    for name, values in resumed.state.items():
        torch.as_tensor(values).copy_(torch.as_tensor(straight.state[name]))
    train(straight, 600), train(resumed, 600)
    assert_identical(rows(straight.state, 0), rows(resumed.state, 0))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (("environment=pong", "environment.frames=2"), "environment.history=2"),
        (("environment.frames=0",), "environment.frames=0"),
        (("network.by_name=true",), "network.module names none"),
        ((*overrides("Camera"), "algorithm=ga"), "ga takes no images"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        check_pairing(job(*settings))


@pytest.mark.slow
def test_a_loaded_and_an_exported_agent_stack_their_frames(tmp_path):
    output = commands.run(tmp_path, *overrides("Blink", side=8), "environment.frames=2", "total_steps=8000", *QUICK_PPO)
    assert "convolutions on camera (6x8x8) and a dense layer on 4 other inputs, then dense layers" in output
    (run,) = commands.last_sweep(tmp_path).runs()
    commands.run(tmp_path, "export", str(run.path))
    loaded, program = rlsweep.load(run.path), torch.export.load(run.path / "latest.pt2").module()
    env, score = Blink(side=8), 0
    for seed in range(3):
        observation, memory = env.reset(seed=seed)[0], torch.zeros(1, 1 + 8 * 8 * 3 + 2)
        loaded.reset()
        for _ in range(10):
            action, memory = program({key: torch.tensor(x)[None] for key, x in observation.items()}, memory)
            assert action.item() == loaded.act(observation)
            observation, reward, *_ = env.step(action.item())
            score += reward
    assert score == 30

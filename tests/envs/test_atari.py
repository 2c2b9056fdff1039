"""On the real emulator."""

import numpy as np
import pandas as pd
import pytest

import commands
from jobs import job
from rlsweep.accelerate import new_backend
from rlsweep.experience.replay import Replay
from rlsweep.streams import Streams


def started(*overrides, seeds=(0,), copies=1):
    envs = job(*overrides).environment.make(len(seeds), copies, 1)
    envs.reset(Streams(seeds, "envs"))
    return envs


def play(envs, choose=lambda random: random.integers(4)):
    """One whole game: its record, and for each step the observation, the action and what came of it."""
    random, steps = np.random.default_rng(0), []
    while not len(game := envs.episodes.drain()):
        observation, action = envs.observation, np.full((1, 1, 1), choose(random))
        steps.append((observation, action, envs.step(action)))
    return game[0], steps


def test_clipping_and_lost_lives_change_what_is_learned_from_but_not_the_score():
    invaders = "environment=atari", "environment.game=space_invaders"
    game, steps = play(started(*invaders))
    raw_game, raw = play(started(*invaders, "environment.clip_rewards=false", "environment.end_on_life_loss=false"))
    assert game == raw_game
    assert game["length"] == len(steps)
    assert (
        game["score"] == sum(step.reward.item() for *_, step in raw) > sum(step.reward.item() for *_, step in steps) > 0
    )
    assert [sum(step.terminated.item() for *_, step in each) for each in (steps, raw)] == [3, 1]


@pytest.mark.slow
def test_no_ops_come_before_fire_so_breakout_has_four_serves():
    envs = started("environment=breakout", copies=24)
    for _ in range(6):
        envs.step(np.zeros((1, 24, 1), int))
    assert len(np.unique(envs.observation[0, :, -1], axis=0)) == 4


def test_a_step_is_four_frames():
    envs = started("environment=pong")
    first, second = (envs.emulator.step(np.zeros(1, int))[-1]["episode_frame_number"][0] for _ in range(2))
    assert second - first == 4


def test_settings_reach_the_emulator():
    source = "environment=breakout", "environment.history=3", "environment.full_action_space=true"
    envs = started(*source)
    assert envs.observation.shape[2:] == job(*source).spaces.observation_shape == (3, 84, 84)
    assert job(*source).spaces.choices == (envs.emulator.single_action_space.n,) == (18,)
    assert job("environment=breakout").spaces.choices == (4,)
    plain, again, sticky = (
        play(started("environment=breakout", f"environment.sticky_actions={chance}"))[1] for chance in (0, 0, 0.5)
    )
    assert np.array_equal(plain[50][0], again[50][0])
    assert not np.array_equal(plain[50][0], sticky[50][0])


def test_a_runs_games_depend_on_its_seed_alone():
    pair, alone = started("environment=pong", seeds=(0, 1), copies=3), started("environment=pong", seeds=(1,), copies=3)
    for _ in range(30):
        pair.step(np.zeros((2, 3, 1), int)), alone.step(np.zeros((1, 3, 1), int))
    assert np.array_equal(pair.observation[1], alone.observation[0])
    assert not np.array_equal(pair.observation[0], pair.observation[1])


def test_replay_rebuilds_the_emulators_stacks_across_lives_and_games():
    envs = started("environment=breakout")
    replay = Replay(job("environment=breakout").spaces, 5000, envs.observation, new_backend())
    steps = [step for _ in range(2) for step in play(envs)[1]]
    for (_, action, step), after in zip(steps, [*(seen for seen, *_ in steps[1:]), envs.observation], strict=True):
        replay.add(action, step, after)
    happened = {(seen.tobytes(), action.item(), step.final_observation.tobytes()) for seen, action, step in steps}
    batch = replay.sample(3000, np.float32([0.9]), 1, Streams([0], "test"), new_backend().tensor)
    parts = (part[0].numpy() for part in (batch.observation, batch.action, batch.next_observation))
    assert {
        (seen.tobytes(), action.item(), after.tobytes()) for seen, action, after in zip(*parts, strict=True)
    } <= happened
    assert replay.state["written"].item() == len(steps) + 3 * 4  # a frame a step, and a stack for each game begun


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "extra"),
    [("a2c", ["network=cnn_lstm"]), ("dqn", ["algorithm.warm_up_steps=1400", "algorithm.held_out_states=8"])],
)
def test_a_run_from_pixels_with_its_plot_on_disk_and_in_mlflow(algorithm, extra, tmp_path):
    short = (
        "total_steps=1600",
        "algorithm.num_envs=2",
        "algorithm.rollout_steps=10",
        "evaluation.episodes=1",
        "evaluation.times=1",
    )
    commands.run(tmp_path, f"algorithm={algorithm}", "environment=breakout", *short, *extra)
    (run,) = commands.last_sweep(tmp_path).runs()
    assert pd.read_csv(run.episodes_path)["length"].min() > 100  # whole games: a life can be 25 steps
    (tracked,) = commands.mlflow_runs(tmp_path)[1].values()
    assert tracked.data.params["environment.sticky_actions"] == "0.0"
    assert tracked.data.tags["precision"] in ("bf16", "fp32")
    copy = tmp_path / "runs/artifacts" / tracked.info.run_id / "artifacts/episodes.png"
    assert copy.read_bytes() == run.plot_path.read_bytes()
    assert max(path.stat().st_size for path in run.path.glob("checkpoints/*")) < 50e6

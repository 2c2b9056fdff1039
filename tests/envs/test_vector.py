"""Vector environments, and ids that name a class or a function."""

from contextlib import closing

import numpy as np
import pytest
import torch

import commands
import rlsweep
from jobs import greedy_score, job, train, trainer_for
from rlsweep.algorithms.on_policy import Learner
from rlsweep.envs import mean_readings, whole_episodes
from rlsweep.errors import UsageError
from rlsweep.nn import Backend
from rlsweep.streams import Streams
from rlsweep.training.building import group_of
from vector_envs import Walks, overrides

MODES = "NEXT_STEP", "SAME_STEP", "DISABLED"


def given(name, /, *more, **kwargs):
    return job(*overrides(name, **kwargs), "environment.isolation=none", *more)


def played(one, seed=0, steps=60):
    """Each copy's transitions, the episodes, and the steps that were counted."""
    transitions = [[], [], []]
    with closing(one.environment.make(1, 3, 1)) as envs:
        envs.reset(Streams([seed], "envs"))
        for _ in range(steps):
            seen = envs.observation
            step = envs.step(np.ones((1, 3, 1), np.int64))
            for row in range(3) if step.idle is None else np.flatnonzero(~step.idle[0]):
                transitions[row].append([x[0, row].tolist() for x in (seen, *step[:4])])
        assert not envs.faults
        return transitions, envs.episodes.drain(), envs.episodes.steps


@pytest.mark.parametrize("name", ["Walks-v0", "synchronous"])
def test_each_autoreset_mode_gives_the_same_transitions_and_episodes(name):
    firsts = []
    for mode in MODES:
        transitions, records, steps = played(given(name, mode=mode))
        episodes = whole_episodes(records)
        assert steps == sum(map(len, transitions)) and (steps < 180) == (mode == "NEXT_STEP")
        assert episodes["step"].max() <= steps
        assert mean_readings(records, len(episodes))["info/time"] == pytest.approx(episodes["length"].mean())
        by_copy = [episodes[episodes["env"] == env][["length", "score", "truncated"]][:8].tolist() for env in range(3)]
        unmasked = [[[seen, *flags, final[:3]] for seen, *flags, final in own[:30]] for own in transitions]
        firsts.append((unmasked, by_copy))
    assert firsts[0] == firsts[1] == firsts[2]
    assert {length for own in firsts[0][1] for length, *_ in own} == {2, 3, 4, 5, 6}


@pytest.mark.parametrize("name", ["Walks", "pool"])
def test_a_seed_repeats_and_another_differs(name):
    assert played(given(name), 1)[0] == played(given(name), 1)[0] != played(given(name), 2)[0]


def test_a_reset_step_never_enters_the_replay():
    learner = trainer_for(
        given("Walks-v0", "algorithm=dqn", "algorithm.n_step=1", "algorithm.normalise_observations=false")
    )
    train(learner, 1200)
    batch = next(learner._replay.batches())
    assert (batch.next_observation[..., 1] == batch.observation[..., 1] + 1).all()
    assert set(batch.observation[..., 1].unique().tolist()) <= {0, 1, 2, 3, 4, 5}


def test_a_reset_step_gives_no_gradient():
    learner = Learner(group_of([given("Walks-v0")], Backend()))
    decisions = learner.collector.collect()[0].decisions
    scores = learner.policy.score(decisions._replace(inputs=decisions.inputs.requires_grad_()))
    (slope,) = torch.autograd.grad(sum(scores).sum(), decisions.inputs)
    assert 0.1 < decisions.idle.float().mean() < 0.3
    assert torch.equal(slope.any(2), ~decisions.idle)


@pytest.mark.parametrize(
    "algorithm", ["ppo", "dqn", *(pytest.param(x, marks=pytest.mark.slow) for x in ("a2c", "a3c", "async_q", "ga"))]
)
def test_every_algorithm_learns_through_reset_steps(algorithm):
    steps = {"ppo": 20_000, "dqn": 10_000, "ga": 5000}.get(algorithm, 100_000)
    one = given("Walks-v0", f"algorithm={algorithm}", f"total_steps={steps}")
    learner = trainer_for(one)
    assert not train(learner, one.total_steps).faults
    assert greedy_score(learner, one) == 4  # the mean length


@pytest.mark.parametrize("mode", MODES)
def test_masks_hold(mode):
    one = given("Walks-v0", mode=mode, masked=True)
    episodes = whole_episodes(trainer_for(one).step().episodes)
    assert len(episodes) > 100 and (episodes["score"] == episodes["length"]).all()


@pytest.mark.parametrize(
    ("name", "kwargs", "cause"),
    [
        ("Walks", {"mode": "SAME_STEP", "declared": "NEXT_STEP"}, "SAME_STEP"),
        ("Walks", {"mode": "SAME_STEP", "declared": "NEXT_STEP", "mistake": "no_final"}, "SAME_STEP"),
        ("Walks", {"mode": "DISABLED", "mistake": "resets_all"}, "reset_mask"),
        ("Walks", {"mistake": "shape"}, "observation is declared as"),
        ("Walks", {"num_envs": 8}, "algorithm.num_envs"),
        ("synchronous", {"normalise": True}, "NormalizeReward would change the score"),
        ("unseeded_pool", {}, "must take seed"),
        ("four_walks", {}, "has 4 in place of 1"),
        ("nothing", {}, "gives a NoneType"),
        ("Wallk", {}, "Did you mean Walk"),
        ("np", {}, "is a module"),
    ],
)
@pytest.mark.slow
def test_what_would_give_wrong_results_is_refused(name, kwargs, cause):
    with pytest.raises(UsageError, match=cause):
        given(name, **kwargs).spaces  # noqa: B018


@pytest.mark.parametrize("name", ["os:getcwd", "json:dumps", "pathlib:Path", "yaml:dump"])
def test_an_id_cannot_call_just_anything(name):
    with pytest.raises(UsageError, match="not an environment's class"):
        job("environment=gymnasium", f"environment.id={name}").spaces  # noqa: B018


def test_gymnasiums_own_batch_is_used_unless_that_is_turned_off():
    cartpole = "environment=gymnasium", "environment.id=CartPole-v1"
    assert job(*cartpole).environment.traits.reset_steps
    assert not job(*cartpole, "environment.vector=false").environment.traits.reset_steps
    wrapped = job(*cartpole, "environment.wrappers=[gymnasium.wrappers.TimeAwareObservation]")
    assert wrapped.spaces.observation_shape == (5,) and "one by one" in wrapped.environment.traits.notes[0]


def test_a_batch_of_another_task_is_not_used():
    assert "that has other spaces" in given("Unlike-v0").environment.traits.notes[0]


@pytest.mark.parametrize(
    ("name", "kwargs", "limit"), [("Walk", {}, None), ("Walk", {"max_episode_steps": 2}, 2), ("walk", {}, 3)]
)
def test_a_class_or_a_function_needs_no_registering(name, kwargs, limit):
    one = given(name, **kwargs)
    assert one.spaces.episode_limit == limit
    assert whole_episodes(played(one)[1])["length"].max() == (limit or 6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "more", [(), ("hardware=distributed", "hardware.actors=2"), ("environment.isolation=process",)]
)
def test_a_sweep_resumes_and_its_agent_loads(more, tmp_path):
    output = commands.run(
        tmp_path, "-m", *overrides("Walks-v0"), "seed=0,1", "total_steps=8000", "environment.frames=2", *more
    )
    assert "as one vector environment" in output
    sweep = commands.last_sweep(tmp_path)
    commands.run(tmp_path, "resume", str(sweep.path), "total_steps=24000")
    assert commands.summary(sweep)["eval_return"].item() == pytest.approx(4, abs=0.01)
    agent, env = rlsweep.load(sweep.runs()[0].path), Walks(1)
    assert env.step(np.array([agent.act(env.reset(seed=0)[0][0])]))[1] == 1

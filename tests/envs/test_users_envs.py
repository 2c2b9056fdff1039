"""A user's environment gets the right answer, or is refused with the cause."""

import random
import re
from contextlib import closing

import numpy as np
import pytest
import torch

import users_envs
from jobs import evaluated, greedy_score, job, train, trainer_for
from rlsweep.config.pairing import check_pairing, fitted_to_one_copy
from rlsweep.envs import whole_episodes
from rlsweep.envs.adapters import settings as adapter
from rlsweep.errors import UsageError
from rlsweep.streams import Streams
from rlsweep.training.evaluation import Evaluator


def own(name, *overrides, **kwargs):
    return job(*users_envs.overrides(name, **kwargs), *overrides)


def returns(one, seeds=(0,), copies=2, cores=1, steps=60):
    """Of always choosing 0: [runs, copies, episodes]."""
    with closing(one.environment.make(len(seeds), copies, cores)) as envs:
        envs.reset(Streams(seeds, "envs"))
        for _ in range(steps):
            envs.step(np.zeros((len(seeds), copies, 1), np.int64))
        assert not envs.faults
        return np.sort(whole_episodes(envs.episodes.drain()), order=["run", "env", "step"])["score"].reshape(
            len(seeds), copies, -1
        )


SOURCES = (
    "numpy",
    "random",
    "torch",
    "rarely",
    "reseeds",
    "constructor",
    "import",
    "unseeded",
    "own",
    "space",
    "unseeded python",
    "module",
)


@pytest.mark.slow
@pytest.mark.parametrize("source", SOURCES)
def test_chance_from_anywhere_follows_the_seed_in_any_grouping(source, monkeypatch):
    one = own("Dice", source=f"'{source}'")
    together = returns(one, (0, 1, 2), steps=240)
    assert len({tuple(copy) for copy in together.reshape(6, -1)}) == 6
    np.testing.assert_array_equal(returns(one, [1], steps=240)[0], together[1])
    monkeypatch.setattr(adapter, "_SECONDS_WORTH_A_PROCESS", 1e-12)
    if source != "import":  # this process imported the module by itself
        np.testing.assert_array_equal(returns(one, [2, 0], cores=3, steps=240), together[[2, 0]])
        assert one.environment.traits.isolation == ("process" if source == "module" else "none")


@pytest.mark.slow
def test_what_a_module_draws_at_import_is_the_same_in_every_process():
    one = own("Dice", "environment.isolation=process", source="import")
    np.testing.assert_array_equal(returns(one), returns(one))


@pytest.mark.parametrize("source", ["numpy", "random", "torch"])
def test_the_processs_own_generators_are_left_alone(source):
    def draws(between):
        np.random.seed(0), random.seed(0), torch.manual_seed(0)
        between()
        return np.random.rand(), random.random(), torch.rand(1).item()

    one = own("Dice", source=source)
    returns(one)
    assert draws(lambda: returns(one)) == draws(lambda: None)


@pytest.mark.parametrize(
    ("way", "message"),
    [
        ("fractions", r"observation\[0\] is declared as Box\(0, 9, \(2,\), int64\), but came as float32 with"),
        ("unit picture", "came as float64 with 0.25, which uint8 cannot hold"),
        ("transposed", r"of shape \(2, 3\), but came as float64 of shape \(3, 2\)"),
        ("extra key", r"a Dict with \['seen'\], but came as one with \['seen', 'more'\]"),
        ("half a choice", r"Discrete\(4\), but came as float64 with 1.5"),
        ("longer later", r"came as float64 of shape \(3,\)"),
        ("four values", "step.* came as 4 values. Gym's done is now two flags"),
        ("bare reset", r"reset\(\) is declared as \(observation, info\)"),
        ("no seed", r"Write it as reset\(self, \*, seed=None"),
        ("two rewards", r"reward is declared as one number, but came as float64 of shape \(2,\)"),
        ("no reward", "reward is declared as one number, but came as None"),
        ("swapped", "truncated is declared as true or false, but came as {}"),
    ],
)
def test_what_breaks_the_contract_is_refused_before_launch(way, message):
    with pytest.raises(UsageError, match=message):
        check_pairing(own("Careless", way=f"'{way}'"))


@pytest.mark.parametrize("way", ["row", "list", "arrays of one"])
def test_what_has_one_meaning_works(way):
    np.testing.assert_array_equal(returns(own("Careless", way=f"'{way}'")), returns(own("Sides")))


QUICK = "algorithm=a2c", "algorithm.learning_rate=0.003", "algorithm.optimiser=adam", "algorithm.gamma=0.5"


def learned(one, steps=3000):
    check_pairing(one)
    outcome = train(trainer := trainer_for(one), steps)
    assert not outcome.faults
    return greedy_score(trainer, one).item()


@pytest.mark.parametrize(
    ("form", "choices"), [("info", 1), ("method", 1), ("method", 2), ("attribute", 2), ("action_mask", 2), ("mask", 1)]
)
def test_masks_are_found_in_every_form_under_wrappers(form, choices):
    wrapped = "environment.wrappers=[gymnasium.wrappers.RecordEpisodeStatistics]"
    assert learned(own("Rules", *QUICK, wrapped, form=form, choices=choices)) == 6


def test_masks_can_be_turned_off():
    assert learned(own("Rules", *QUICK, "environment.masks=none", form="method")) == 54


@pytest.mark.parametrize(
    ("form", "override", "message"),
    [
        ("indices", "seed=0", "a 0 or 1 for each of 3 choices"),
        ("action_mask", "environment.wrappers=[gymnasium.wrappers.FlattenObservation]", "hides the action mask"),
        ("once", "seed=0", "having action_mask, as that of reset"),
        ("info", "environment.masks=method", "has no action_mask or action_masks there"),
    ],
)
def test_a_mask_that_cannot_be_used_is_refused(form, override, message):
    with pytest.raises(UsageError, match=message):
        check_pairing(own("Rules", override, form=form))


@pytest.mark.parametrize(
    "wrappers",
    [
        "gymnasium.wrappers.NormalizeReward",
        "users_envs.Tenth",
        "{_target_:users_envs.Adaptive,part:1}",
        "users_envs.Tenth,gymnasium.wrappers.NormalizeReward",
        None,
    ],
)
def test_a_wrapper_changes_what_is_learned_from_and_never_the_score(wrappers):
    one = own("Sides", f"environment.wrappers=[{wrappers}]") if wrappers else own("Built")
    np.testing.assert_array_equal(returns(one), returns(own("Sides")))
    with closing(one.environment.make(1, 8, 1)) as envs:
        envs.reset(Streams([0], "envs"))
        assert set(envs.step(np.zeros((1, 8, 1), np.int64)).reward.ravel()) - {0, 1}


def test_wrappers_with_statistics_are_found_over_days_and_rare_rewards():
    one = own("Diary", "environment.wrappers=[{_target_:users_envs.Adaptive,part:1}]", moves="'at a reset'")
    assert returns(one, copies=1, steps=12).tolist() == [[[1, 2]]]
    with pytest.raises(UsageError, match="what earlier episodes showed"):
        check_pairing(
            own("Diary", "environment.wrappers=[{_target_:users_envs.Adaptive,part:0}]", moves="'at a reset'")
        )


def test_a_wrapper_that_is_part_of_the_task_is_never_left_out_of_the_score():
    fee_first = own("Sides", "environment.wrappers=[users_envs.Fee,users_envs.Tenth]")
    np.testing.assert_array_equal(returns(fee_first), returns(own("Sides")) - 6)
    with pytest.raises(UsageError, match="List Fee first"):
        check_pairing(own("Sides", "environment.wrappers=[users_envs.Tenth,users_envs.Fee]"))


@pytest.mark.parametrize("runs_out", [False, True])
def test_levels_that_random_play_cannot_tell_apart_are_played_in_turn(runs_out):
    one = own("Levels", "algorithm.num_envs=1", "evaluation.episodes=3", runs_out=runs_out)
    with closing(Evaluator(one, [0])) as evaluator:
        assert evaluator.score(trainer_for(one).policy, 0).means(0)["info/level"] == 2


def test_the_score_beneath_a_wrapper_counts_repeated_actions():
    one = own("Sides", "environment.wrappers=[users_envs.Tenth,users_envs.Twice]")
    np.testing.assert_array_equal(returns(one, steps=30), returns(own("Sides")))


@pytest.mark.parametrize(
    "wrapper", ["gymnasium.wrappers.NormalizeObservation", "{_target_:users_envs.Adaptive,part:0}", None]
)
def test_a_wrapper_with_statistics_of_observations_is_refused_naming_our_setting(wrapper):
    with pytest.raises(UsageError, match=re.escape("algorithm.normalise_observations=true")):
        check_pairing(own("Sides", f"environment.wrappers=[{wrapper}]") if wrapper else own("BuiltToSee"))


@pytest.mark.parametrize("moves", ["at a reset", "at the end", "unless seeded", "in its module"])
def test_each_evaluation_plays_the_same_different_days(moves):
    one = own(
        "Diary", "algorithm.num_envs=1", "evaluation.episodes=5", "evaluation.baselines=[random]", moves=f"'{moves}'"
    )
    policy = trainer_for(one, one).policy
    with closing(Evaluator(one, [0, 1])) as evaluator:
        for occasion in 0, 1:
            scores = evaluator.score(policy, occasion)
            assert scores.score.tolist() == scores.baselines["random"].score.tolist() == [[1, 2, 3, 4, 5]] * 2


@pytest.mark.parametrize("moves", ["at a reset", "unless seeded", "in its module"])
def test_the_copies_of_a_run_share_the_days_out(moves):
    assert returns(own("Diary", moves=f"'{moves}'"), copies=3, steps=12).tolist() == [[[1, 4], [2, 5], [3, 6]]]


@pytest.mark.parametrize("sample", [False, True])
def test_episodes_in_turn_are_the_episodes_side_by_side(sample):
    jobs = [
        evaluated(own("Dice", f"environment.isolation={how}", source="own"), sample_actions=sample)
        for how in ("none", "process")
    ]
    assert [each.environment.traits.in_turn for each in jobs] == [False, True]
    policy, scores = trainer_for(jobs[0]).policy, []
    for each in jobs:
        with closing(Evaluator(each, [0])) as evaluator:
            scores.append(evaluator.score(policy, 3).score)
    np.testing.assert_array_equal(*scores)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "isolation"),
    [
        ("library", "process"),
        ("crashes", "process"),
        ("ledger", "process"),
        ("server", "exclusive"),
        ("port", "exclusive"),
        ("waits", "exclusive"),
    ],
)
def test_a_simulator_that_cannot_be_shared_trains_and_evaluates_rightly(kind, isolation, tmp_path):
    one = own("Simulator", *QUICK, "algorithm.num_envs=2", kind=kind, path=f"'{tmp_path / 'simulator'}'")
    assert one.isolation == isolation
    one = fitted_to_one_copy(one, typed=())
    assert one.algorithm.num_envs * one.algorithm.rollout_steps == 10
    trainer = trainer_for(one)
    for steps in 500, 1000:  # with an evaluation between
        assert not train(trainer, steps).faults
        score = greedy_score(trainer, one, episodes=5)
    assert score == 6


@pytest.mark.parametrize("override", ["algorithm.num_envs=4", "algorithm=a3c", "hardware=distributed"])
def test_more_copies_than_can_exist_are_refused(override):
    with pytest.raises(UsageError, match="Only one copy"):
        check_pairing(own("Sides", "environment.isolation=exclusive", override))


def test_the_registered_limit_beats_the_usual_cap_but_not_one_that_is_set():
    for cap, length in ("null", 10_050), (70, 70):
        one = own("Long", "evaluation.episodes=1", f"evaluation.max_episode_steps={cap}")
        scores = Evaluator(one, [0]).score(trainer_for(one).policy, 0)
        assert (scores.length.item(), scores.capped.item()) == (length, cap == 70)

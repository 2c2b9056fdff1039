"""The replay against a plain list of everything that happened."""

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs import job
from rlsweep.accelerate import new_backend
from rlsweep.envs import Spaces, Step
from rlsweep.experience.moving_average import MovingAverage
from rlsweep.experience.replay import Replay
from rlsweep.streams import Streams

GAMMA = 0.5


def play(history, size, steps, ending_rate, seed):
    """Two copies whose frames are numbered. Returns the replay, and each copy's transitions in order."""
    random, numbers = np.random.default_rng(seed), iter(range(1, 10**6))

    def start():
        return [0] * (history - 1) + [next(numbers)]

    stacks, played = [start(), start()], [[], []]
    described = Spaces(spaces.Box(0, 10**6, (history,)), spaces.Discrete(3), history)
    replay = Replay(described, size, np.float32([stacks]), new_backend())
    for _ in range(steps):
        action, reward = random.integers(3, size=(1, 2, 1)), np.float32(random.integers(-3, 4, (1, 2)))
        endings = [random.choice(["life", "over", "limit"]) if random.random() < ending_rate else "" for _ in stacks]
        finals = [[*stack[1:], next(numbers)] for stack in stacks]
        for copy in range(2):
            played[copy].append((stacks[copy], action[0, copy].tolist(), reward[0, copy], endings[copy], finals[copy]))
        stacks = [
            start() if ending in ("over", "limit") else final for ending, final in zip(endings, finals, strict=True)
        ]
        flags = np.isin([endings], ["life", "over"]), np.isin([endings], ["limit"])
        replay.add(action, Step(reward, *flags, np.float32([finals])), np.float32([stacks]))
    return replay, played


def expected_transitions(played, n_step):
    expected = {}
    for transitions in played:
        for index, (stack, action, *_) in enumerate(transitions):
            total, discount = 0, 1
            for _, _, reward, ending, final in transitions[index : index + n_step]:
                total, discount, last = total + discount * reward, discount * GAMMA, final
                if ending:
                    discount *= ending == "limit"
                    break
            expected[tuple(stack)] = last, action, total, discount
    return expected


def sampled(replay, count, n_step):
    batch = replay.sample(count, np.float32([GAMMA]), n_step, Streams([0], "test"), new_backend().tensor)
    return [(tuple(stack), tuple(rest)) for stack, *rest in zip(*(part[0].tolist() for part in batch), strict=True)]


@settings(deadline=None, derandomize=True, max_examples=150)
@given(st.integers(1, 4), st.integers(1, 60), st.integers(1, 80), st.sampled_from([0, 0.3, 1]), st.integers(1, 5))
def test_every_sample_really_happened(history, size, steps, ending_rate, n_step):
    replay, played = play(history, size, steps, ending_rate, seed=steps)
    expected = expected_transitions(played, n_step)
    assert all(expected[stack] == rest for stack, rest in sampled(replay, 100, n_step))


def test_all_that_is_held_is_equally_likely():
    replay, played = play(history=4, size=1000, steps=25, ending_rate=0.3, seed=0)
    stacks, counts = np.unique([stack for stack, _ in sampled(replay, 50_000, 1)], axis=0, return_counts=True)
    assert set(map(tuple, stacks)) == expected_transitions(played, 1).keys()
    assert np.abs(counts - 1000).max() < 130


def test_a_million_atari_steps_fit_in_seven_and_a_half_gigabytes():
    pong = job("algorithm=dqn", "environment=pong", "algorithm.replay_size=1e6")
    replay = Replay(
        pong.spaces, 10**6, np.zeros((1, 16, 4, 84, 84), np.uint8), new_backend()
    )  # untouched pages are free
    used = sum(array.nbytes for array in replay.state.values())
    assert used == pytest.approx(pong.memory_needed["algorithm.replay_size"], rel=1e-3)
    assert used < 7.5e9


def test_moving_averages_are_not_biased_to_zero():
    average = MovingAverage(runs=2, decay=0.5)
    average.add(8.0, run=0)
    assert average.value[0] == 8 and np.isnan(average.value[1])
    average.add(np.array([2.0, 3.0]))
    assert average.value.tolist() == [4, 3]

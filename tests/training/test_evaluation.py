import toy_envs
from jobs import evaluated, job, trainer_for
from rlsweep.training.evaluation import Evaluator
from rlsweep.training.intervals import Every


def play(lengths, cap=1000, **options):
    one = job("algorithm=a2c", *toy_envs.overrides("Rota", lengths=lengths))
    return Evaluator(evaluated(one, episodes=2, max_episode_steps=cap), [0]).score(
        trainer_for(one).policy, 0, **options
    )


def test_short_episodes_count_no_more_than_long_ones():
    scores = play("[1,100]")
    assert scores.score.mean() == scores.length.mean() == 50.5
    assert not scores.capped.any()


def test_an_endless_episode_is_capped_and_says_so():
    scores = play("[3,0]", cap=20)
    assert (scores.score.tolist(), scores.capped.tolist()) == ([[3, 20]], [[False, True]])


def test_a_cancelled_evaluation_has_no_score():
    assert play("[3]", cancelled=lambda: True) is None


def test_intervals_fire_on_crossing_and_keep_their_phase_after_a_restart():
    def firings(start):
        every = Every(501, start)
        return [count for count in range(start + 30, 2100, 30) if every.due(count)]

    assert firings(0) == [510, 1020, 1530, 2010]
    assert firings(900) == [1020, 1530, 2010]

import numpy as np
from scipy import stats

from rlsweep.streams import Streams


def test_a_run_draws_the_same_in_any_company():
    alone, together = Streams([7], "x"), Streams([3, 7, 9], "x")
    for draw in (
        lambda s: s.uniform(5),
        lambda s: s.normal(3, 3),
        lambda s: s.permutation(9),
        lambda s: s.integers(4, 2),
    ):
        np.testing.assert_array_equal(draw(alone)[0], draw(together)[1])


def test_adjacent_seeds_purposes_and_occasions_share_nothing():
    streams = Streams([0, 1], "a"), Streams([0, 1], "b"), Streams([0, 1], "a", occasion=1)
    draws = np.concatenate([stream.uniform(1000).ravel() for stream in streams])
    assert len(np.unique(draws)) == len(draws)


def test_draws_have_their_distributions():
    streams = Streams([0], "x")
    assert stats.kstest(streams.uniform(20_000)[0], "uniform").pvalue > 0.01
    assert stats.kstest(streams.normal(20_001)[0], "norm").pvalue > 0.01
    orders, counts = np.unique([streams.permutation(3)[0] for _ in range(3000)], axis=0, return_counts=True)
    assert len(orders) == 6
    assert stats.chisquare(counts).pvalue > 0.01

import numpy as np
import torch
from gymnasium import spaces

from jobs import job
from rlsweep.accelerate import new_backend
from rlsweep.envs import Spaces
from rlsweep.nn.distributions import distribution_for
from rlsweep.nn.policy import normaliser_for
from rlsweep.streams import Streams


def draw(action_space, output, count):
    distribution = distribution_for(Spaces(spaces.Discrete(2), action_space), torch.tensor([-0.5]), new_backend())
    outputs = torch.tensor(output).repeat(1, count, 1)
    with torch.no_grad():
        action = distribution.sample(outputs, torch.from_numpy(distribution.noise(Streams([0], "test"), count)))
        return distribution, action, distribution.score(outputs, action)


def test_gaussian_is_torchs_normal_and_is_clipped_only_for_the_environment():
    _, action, scores = draw(spaces.Box(0, 5, (2,)), [0.0, 3.0], 5000)
    reference = torch.distributions.Normal(torch.tensor([0.0, 3.0]).expand_as(action), np.exp(-0.5))
    torch.testing.assert_close(scores, (reference.log_prob(action).sum(2), reference.entropy().sum(2)))
    np.testing.assert_allclose(action[0].mean(0), [0, 3], atol=0.03)
    np.testing.assert_allclose(action[0].std(0), np.exp(-0.5), atol=0.03)
    bounded = Spaces(spaces.Discrete(2), spaces.Box(0, 5, (2,))).within_bounds(np.float32([[-1, 7], [np.nan, 1]]))
    assert bounded.tolist() == [[0, 5], [0, 1]]


def test_several_choices_are_independent():
    first, second = np.array([0.2, 0.8]), np.array([0.5, 0.1, 0.4])
    _, action, (log_prob, _) = draw(spaces.MultiDiscrete([2, 3]), np.log([*first, *second]).tolist(), 20_000)
    a, b = action[0].T.numpy()
    np.testing.assert_allclose(np.bincount(3 * a + b) / len(a), np.outer(first, second).ravel(), atol=0.01)
    np.testing.assert_allclose(log_prob[0].exp(), first[a] * second[b], rtol=1e-5)


def test_normaliser_uses_all_it_has_seen_and_learns_only_when_told():
    data = 1000 + Streams([0, 1], "test").normal(60, 3) * np.float32([1, 5, 0])
    normaliser = normaliser_for(
        job().network, Spaces(spaces.Box(0, 1, (3,)), spaces.Discrete(2)), True, 2, new_backend()
    )
    for batch in np.split(data, 6, axis=1):
        normaliser.learn(batch.copy())
    assert normaliser(data + 1e6).max() == 10
    exact = data.astype(np.float64)
    expected = (exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + 1e-8)
    np.testing.assert_allclose(normaliser(data), expected, atol=1e-5)


def test_pictures_lose_their_background_until_it_is_fixed():
    normaliser = normaliser_for(
        job().network, Spaces(spaces.Box(0, 255, (1, 36, 36), np.uint8), spaces.Discrete(2)), True, 2, new_backend()
    )

    def pictures(count, *greys):
        return np.stack([np.full((count, 1, 36, 36), grey, np.uint8) for grey in greys])

    normaliser.learn(pictures(7500, 80, 255))
    normaliser.learn(pictures(2500, 120, 255))
    normaliser.learn(pictures(2500, 0, 0))
    inputs = normaliser(pictures(1, 250, 0))
    assert (inputs.dtype, inputs[0].unique().item(), inputs[1].unique().item()) == (torch.int8, 80, -128)

"""Action masks, which come inside the observation: see `envs.Spaces`."""

from torch import Tensor

FORBIDDEN = -1e30  # finite, so that a probability of 0 times its logarithm is 0


def forbid(scores: Tensor, inputs: Tensor, mask: slice | None) -> Tensor:
    """Logits or values [runs, batch, choices], with those of the actions that are not allowed at FORBIDDEN."""
    return scores if mask is None else scores.masked_fill(inputs.flatten(2)[:, :, mask] == 0, FORBIDDEN)

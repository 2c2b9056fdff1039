"""The bounds of continuous actions, in tensors."""

from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.nn.backend import Backend


class ActionRange:
    """Maps between [-1, 1] and the environment's own actions. Choices pass unchanged."""

    def __init__(self, spaces: Spaces, backend: Backend) -> None:
        self._scaled = not spaces.choices
        if self._scaled:
            self._centre, self._reach = map(backend.tensor, spaces.centre_and_reach)

    def from_unit(self, action: Tensor) -> Tensor:
        return self._centre + self._reach * action if self._scaled else action

    def to_unit(self, action: Tensor) -> Tensor:
        return (action - self._centre) / self._reach if self._scaled else action

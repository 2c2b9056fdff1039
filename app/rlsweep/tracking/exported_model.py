"""Copied into each MLflow model, where it runs an exported agent. It must import nothing of rlsweep."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel
from torch.utils._pytree import tree_map

_NAMES = "observation", "action_mask", "memory"


class ExportedAgent(PythonModel):
    _skip_type_hint_validation = True  # or MLflow asks for hints, which it would then enforce

    def load_context(self, context: Any) -> None:
        exported = torch.export.load(context.artifacts["program"])
        self._program, self._examples = exported.module(), exported.example_inputs[0]

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        """A batch of observations, or a dict of `observation` and the agent's `action_mask` or `memory`."""
        first, *others = self._examples
        try:
            given = _as_columns(model_input, first)
            named = isinstance(given, dict) and (bool(others) or not _fits(given, first))
            arguments = [given[name] for name in _NAMES if name in given] if named else [given]
            with torch.no_grad():
                return tree_map(torch.Tensor.numpy, self._program(*_like(self._examples, arguments)))
        except Exception as error:  # the server passes on the message of no other kind
            shapes = tree_map(lambda x: f"[{', '.join(['batch', *map(str, x.shape[1:])])}]", list(self._examples))
            raise MlflowException.invalid_parameter_value(
                f"This agent takes {shapes}: its observation, and by name any action_mask and memory. {error!r}"
            ) from error


def _as_columns(given: Any, example: Any) -> Any:
    """MLflow's server makes a table of some requests."""
    if not isinstance(given, pd.DataFrame):
        return given
    is_named = isinstance(example, dict) or _NAMES[0] in given
    return given.to_dict("list") if is_named else given.to_numpy().reshape(len(given), *example.shape[1:])


def _fits(given: dict[str, Any], example: Any) -> bool:
    """A Dict space may have the key `observation` too."""
    return isinstance(example, dict) and given.keys() == example.keys()


def _like(example: Any, given: Any) -> Any:
    """In the nesting and dtypes that the program was traced with."""
    if isinstance(given, np.ndarray) and given.dtype == object:
        given = tree_map(lambda each: each.tolist() if isinstance(each, np.ndarray) else each, given.tolist())
    if isinstance(example, dict) and isinstance(given, list):  # a dict for each observation
        given = {key: [row[key] for row in given] for key in example}
    if isinstance(example, dict):
        return {key: _like(part, given[key]) for key, part in example.items()}
    if isinstance(example, tuple):
        return tuple(_like(*pair) for pair in zip(example, given, strict=True))
    tensor = torch.tensor(np.asarray(given), dtype=example.dtype)
    if tensor.shape[1:] != example.shape[1:] or not tensor.isfinite().all():
        raise ValueError(
            f"got the shape {list(tensor.shape)}" if tensor.isfinite().all() else "got a NaN or an infinity"
        )
    return tensor


set_model(ExportedAgent())

"""Copied into each MLflow model, where it runs an exported agent. It must import nothing of rlsweep."""

from typing import Any

import numpy as np
import torch
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel
from torch.utils._pytree import tree_map, tree_unflatten


class ExportedAgent(PythonModel):
    _skip_type_hint_validation = True  # or MLflow asks for hints, which it would then enforce

    def load_context(self, context: Any) -> None:
        exported = torch.export.load(context.artifacts["program"])
        self._program, spec = exported.module(), exported.call_spec.in_spec
        self._examples: Any = tree_unflatten([0] * spec.num_leaves, spec)[0]

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        """A batch of observations, or a dict of the program's arguments in their order, `observation` first."""
        named = isinstance(model_input, dict) and next(iter(model_input)) == "observation"
        first = self._examples[0]
        if named and isinstance(first, dict) and first.keys() == model_input.keys():  # a Dict space has that key too
            named = len(self._examples) > 1
        arguments = tuple(model_input.values()) if named else (model_input,)
        if isinstance(first, dict):
            arguments = {key: arguments[0][key] for key in first}, *arguments[1:]
        with torch.no_grad():
            return tree_map(
                torch.Tensor.numpy, self._program(*tree_map(lambda x: torch.tensor(np.asarray(x)), arguments))
            )


set_model(ExportedAgent())

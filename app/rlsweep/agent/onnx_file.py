"""An exported agent as ONNX, whose inputs and outputs are flat and have names."""

import importlib.util
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import MappingKey, tree_leaves_with_path

from rlsweep.errors import UsageError, describe, missing_extra


def require_its_libraries() -> None:
    if not importlib.util.find_spec("onnxscript"):
        raise missing_extra("Exporting to ONNX", "onnx")


def _names(name: str, nested: Any) -> list[str]:
    paths = (path for path, _ in tree_leaves_with_path(nested))
    return [".".join([name, *(str(at.key if isinstance(at, MappingKey) else at.idx) for at in path)]) for path in paths]  # type: ignore[attr-defined]


def save(program: torch.export.ExportedProgram, examples: dict[str, Any], path: Path) -> str:
    """Returns what it takes and gives."""
    result = program.module()(*examples.values())
    results = dict(zip(("action", "next_memory"), result, strict=True)) if "memory" in examples else {"action": result}
    inputs, outputs = ([each for pair in named.items() for each in _names(*pair)] for named in (examples, results))
    for library in "torch.onnx", "onnxscript":
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            converted = torch.onnx.export(program, input_names=inputs, output_names=outputs, verbose=False)
    except Exception as error:
        raise UsageError(f"This agent has no form in ONNX. {describe(error.__cause__ or error)[:300]}") from error
    assert converted
    graph: Any = converted.model.graph
    for value in *graph.inputs, *graph.outputs:
        value.shape = type(value.shape)(["batch", *value.shape[1:]])
    for node in graph.all_nodes():
        node.metadata_props.clear()  # they have the paths of this machine's source files
    converted.save(path, external_data=False)
    return f"Inputs: {', '.join(inputs)}. Outputs: {', '.join(outputs)}."

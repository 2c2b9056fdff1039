"""`rlsweep export`: an agent as one program, from raw observations to the environment's own actions."""

import math
import shlex
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map

from rlsweep.agent import onnx_file
from rlsweep.agent.saved import Saved
from rlsweep.envs import Spaces
from rlsweep.errors import UsageError, describe
from rlsweep.nn import Exportable
from rlsweep.store.files import replacing


class _Program(torch.nn.Module):
    """The tensor form of `Spaces.encode_observation`, the policy and `Spaces.decode_actions`, for a batch."""

    def __init__(self, policy: Exportable, described: Spaces, sample: bool) -> None:
        super().__init__()
        self.policy, self._spaces, self._sample = policy, described, sample
        self._normalise = policy.prepare.as_tensor_function()

    def forward(self, observation: Any, *more: Tensor) -> Any:
        """After the observation come the action mask and the memory, for an agent that has them."""
        described = self._spaces
        mask = more[0] if _takes_mask(described) else None
        memory = more[-1][None] if len(more) > _takes_mask(described) else None
        if described.mask_key:
            mask = torch.cat([part.flatten(1) for part in described.mask_parts(described.mask_in(observation))], 1)
        flat, kept = _encode(described, observation, mask), []
        if memory is not None and (held := _frames_held(described)):
            started, older, memory = memory[0, :, :1], memory[0, :, 1:held], memory[:, :, held:]
            older = torch.where(started > 0, older.to(flat.dtype), flat.repeat(1, described.frames - 1))
            flat, memory = torch.cat([older, flat], 1), memory if memory.shape[2] else None
            kept = [torch.ones_like(started), flat[:, described.frame_size :].float()]
        inputs = self._normalise(flat.unflatten(1, described.observation_shape)[None])
        action, memory = self.policy.decide(inputs, memory, self._sample)
        kept += [] if memory is None else [memory[0]]
        values = action[0] + torch.tensor(self._spaces.first_choices) if self._spaces.choices else action[0]
        decoded, _ = _decode(self._spaces.action_space, values, 0)
        return (decoded, torch.cat(kept, 1)) if kept else decoded


def _takes_mask(described: Spaces) -> bool:
    return bool(described.mask and not described.mask_key)


def _frames_held(described: Spaces) -> int:
    """The columns at the start of the memory: whether the episode has begun, and the earlier frames."""
    return 1 + (described.frames - 1) * described.frame_size if described.frames > 1 else 0


def _encode(described: Spaces, observation: Any, mask: Tensor | None) -> Tensor:
    if described.pixels:
        flat = (observation.permute(0, 3, 1, 2) if described.channels_last else observation).flatten(1).to(torch.uint8)
    else:
        flat = _flatten(described.observation_space, observation)
        flat = flat if described.units is None else flat / torch.tensor(described.units)
    if mask is not None:
        parts = (mask != 0).split(list(described.choices), 1)
        mask = torch.cat([part | ~part.any(1, keepdim=True) for part in parts], 1)  # all zeros allow everything
        flat = torch.cat([flat, mask.to(flat.dtype) * (255 if described.pixels else 1)], 1)
        flat = functional.pad(flat, (0, described.frame_size - flat.shape[1]))
    return flat


def _flatten(space: spaces.Space[Any], x: Any) -> Tensor:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return torch.cat([_flatten(part, x[key]) for key, part in parts], 1)
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return x.reshape(-1, spaces.flatdim(space)).float()
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        raise UsageError(f"An observation that is a {type(space).__name__} has no form as a tensor.")
    counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    indices = x.reshape(-1, len(counts)).long() - torch.tensor(np.ravel(space.start))
    return torch.cat([functional.one_hot(indices[:, index], count) for index, count in enumerate(counts)], 1).float()


def _decode(space: spaces.Space[Any], values: Tensor, at: int) -> tuple[Any, int]:
    """The action whose values start at this column, and the column after them."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = {}
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            parts[key], at = _decode(part, values, at)
        return parts if isinstance(space, spaces.Dict) else tuple(parts.values()), at
    end = at + math.prod(space.shape or ())
    member = values[:, at:end].reshape(-1, *space.shape or ()).to(torch.from_numpy(np.zeros(1, space.dtype)).dtype)
    if isinstance(space, spaces.Box) and member.is_floating_point():
        member = member.clamp(torch.tensor(space.low), torch.tensor(space.high))
    return member, end


def trace(saved: Saved) -> tuple[torch.export.ExportedProgram, dict[str, Any]]:
    """The program, and an example of its arguments by name."""
    job, described, policy = saved.job, saved.spaces, saved.policy(tuned=False)
    if not isinstance(policy, Exportable):
        raise UsageError(
            f"The policy of {job.trainer} cannot be exported: it needs prepare and decide(inputs, memory, sample)."
        )
    for weights in policy.parameters() if isinstance(policy, torch.nn.Module) else ():
        weights.data = weights.data.clone()  # views of one array cannot be traced
    sample = job.evaluation.sample_actions
    examples = {"observation": tree_map(torch.tensor, batch_space(described.observation_space, 3).sample())}
    if _takes_mask(described):
        examples["action_mask"] = torch.ones(3, sum(described.choices), dtype=torch.int8)
    memory = policy.blank_memory(3)
    if size := _frames_held(described) + (0 if memory is None else memory.shape[2]):
        examples["memory"] = torch.zeros(3, size)
    first, *rest = (tree_map(lambda _: {0: torch.export.Dim.DYNAMIC}, each) for each in examples.values())
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            shapes = (first, tuple(rest)) if rest else (first,)
            program = torch.export.export(
                _Program(policy, described, sample).requires_grad_(False),
                tuple(examples.values()),
                dynamic_shapes=shapes,
            )
    except Exception as error:
        raise UsageError(f"torch.export cannot trace this agent. {describe(error)[:300]}") from error
    return program, examples


def export(saved: Saved, path: Path | None, log_model: bool) -> None:
    path = path or (saved.run.path if saved.run else Path.cwd()) / f"{saved.name}.pt2"
    if path.suffix == ".onnx":
        onnx_file.require_its_libraries()
    program, examples = trace(saved)
    sample, memory = saved.job.evaluation.sample_actions, examples.get("memory")
    with replacing(path) as draft:
        if path.suffix == ".onnx":
            usage = onnx_file.save(program, examples, draft)
        else:
            torch.export.save(program, draft)
            results = "action" if memory is None else "action, memory"
            usage = f"{results} = torch.export.load({str(path)!r}).module()({', '.join(examples)})"
    print(f"Exported the {saved.name} checkpoint, {'sampled' if sample else 'greedy'}, to {path}\n  {usage}")
    print(
        "  Each has a batch axis first."
        + ("" if memory is None else f" Memory starts as zeros [batch, {memory.shape[1]}].")
    )
    if log_model:
        _log(saved, program)


def _log(saved: Saved, program: torch.export.ExportedProgram) -> None:
    from rlsweep.tracking import agents

    address, run_id = saved.in_mlflow()
    with tempfile.TemporaryDirectory() as folder:
        torch.export.save(program, path := Path(folder, f"{saved.name}.pt2"))
        uri = agents.log_model(address, run_id, path)
    store = "" if address.server else f"MLFLOW_TRACKING_URI={shlex.quote(address.uri)} "
    print(f"MLflow model: {uri}\n  To serve it: {store}mlflow models serve --env-manager local -m {uri}")

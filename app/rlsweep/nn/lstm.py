"""An LSTM with a run axis."""

import torch
from torch import Tensor

from rlsweep.nn.backend import Backend
from rlsweep.nn.dense import Dense


class Lstm(torch.nn.Module):
    def __init__(self, from_input: Tensor, from_output: Tensor, backend: Backend) -> None:
        """Starting weights as for `Dense`, to the input, forget and output gates and the candidate, in that order."""
        super().__init__()
        self.size = from_input.shape[2] // 4
        self.from_input = backend.fuse(Dense([from_input], "tanh", backend))
        self.from_output = backend.fuse(Dense([from_output], "tanh", backend))

    def forward(self, x: Tensor, memory: Tensor, restart: Tensor | None) -> tuple[Tensor, Tensor]:
        """x is [runs, steps * envs, inputs], by step and then by env, and memory [runs, envs, 2 * size].

        Memory is wiped after the steps that `restart` [runs, steps * envs] marks. Returns outputs and new memory.
        """
        envs = memory.shape[1]
        output, cell = memory.chunk(2, 2)
        keep = None if restart is None else (~restart).float().unsqueeze(2).split(envs, 1)
        outputs, drives = [], self.from_input(x)  # an exported agent takes one step, for any number of envs
        for step, drive in enumerate([drives] if torch.compiler.is_exporting() else drives.split(envs, 1)):
            gates, candidate = (drive + self.from_output(output)).split([3 * self.size, self.size], 2)
            admit, retain, reveal = gates.sigmoid().chunk(3, 2)
            cell = retain * cell + admit * candidate.tanh()
            output = reveal * cell.tanh()
            outputs.append(output)
            if keep:
                output, cell = output * keep[step], cell * keep[step]
        return torch.cat(outputs, 1), torch.cat([output, cell], 2)

"""The genomes of a genetic algorithm's parents, as the tree that their chains of seeds form."""

from collections.abc import Iterator

import numpy as np
import torch

from rlsweep.algorithms.ga.fitness import Genomes
from rlsweep.state import State


class Lineage:
    """For each generation: its parents' own parents and seeds, and the scale of its mutations."""

    def __init__(self, parents: int) -> None:
        # Tensors, because they can grow in place. float64 holds a seed of 52 bits exactly.
        self._generations = torch.zeros(1, 0, 2 * parents + 1, dtype=torch.float64)
        self._count = np.zeros(1, np.int64)

    @property
    def state(self) -> State:
        return {"generations": self._generations, "count": self._count}

    def __len__(self) -> int:
        return int(self._count[0])

    def add(self, parents: Genomes) -> None:
        _, room, width = self._generations.shape
        if len(self) == room:
            longer = torch.cat([self._generations, self._generations.new_zeros(1, room + 1, width)], 1)
            self._generations.set_(longer)  # type: ignore[call-overload]
        self._generations[0, len(self)] = torch.from_numpy(
            np.concatenate([parents.parent, parents.seed, [parents.scale]])
        )
        self._count += 1

    def since(self, generation: int) -> Iterator[Genomes]:
        for row in self._generations[0, generation : len(self)].tolist():
            parent, seed = np.array(row[:-1], np.int64).reshape(2, -1)
            yield Genomes(parent, seed, row[-1])

"""Where one process scores genomes. Given only seeds, it keeps its own copy of the parents' weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlsweep.envs import EPISODE, Environment, Envs, Spaces, whole_episodes
from rlsweep.nn import Backend, Network, Population
from rlsweep.nn.networks import normaliser_for
from rlsweep.nn.normaliser import Normaliser
from rlsweep.nn.population import founders, mutated
from rlsweep.streams import Streams

NO_SEED = -1
CUT_SHORT = -1
"""The `step` of an episode that was stopped before its end."""
_LARGEST_BATCH = {"none": 256, "process": 8, "exclusive": 1}  # environments in play at once, by their isolation


class World(NamedTuple):
    """All that a process needs to set up an arena."""

    environment: Environment
    network: Network
    seed: int
    normalising_steps: int
    tuned: bool


class Brood(NamedTuple):
    """Genomes, each a present parent and one more seed. Before there are parents, the seed starts a genome."""

    parent: np.ndarray
    seed: np.ndarray
    """NO_SEED for the parent unchanged."""
    scale: float

    def take(self, rows: np.ndarray) -> "Brood":
        return Brood(self.parent[rows], self.seed[rows], self.scale)


class Arena:
    def __init__(self, world: World) -> None:
        self._world, self._spaces, self._backend = world, world.environment.spaces(), Backend(tuned=world.tuned)
        self._prepare = _fixed_normaliser(world, self._spaces, self._backend)
        self._traits = world.environment.traits
        self._envs: dict[tuple[int, int], Envs] = {}
        self.parents = np.empty((0, 0), np.float32)

    def weights_of(self, brood: Brood) -> np.ndarray:
        if not self.parents.size:
            return founders(brood.seed.tolist(), self._world.network, self._spaces)
        weights, changed = self.parents[brood.parent], brood.seed != NO_SEED
        if changed.any():
            weights[changed] = mutated(weights[changed], brood.seed[changed].tolist(), brood.scale)
        return weights

    def promote(self, brood: Brood) -> None:
        """These become the parents. It is one mutation each, however long their chains."""
        self.parents = self.weights_of(brood)

    def population(self, weights: np.ndarray) -> Population:
        return Population(weights, self._world.network, self._spaces, self._prepare, self._backend)

    def play(self, brood: Brood, episodes: np.ndarray, most_steps: int) -> np.ndarray:
        """Each genome plays the episode of its seed in `episodes`. Returns `EPISODE` records, in that order."""
        batches = np.array_split(
            np.arange(len(episodes)), -(-len(episodes) // _LARGEST_BATCH[self._traits.isolation]) or 1
        )
        played = [
            self._play(self._envs_for(number, len(rows)), brood.take(rows), episodes[rows].tolist(), most_steps)
            for number, rows in enumerate(batches)
            if len(rows)
        ]
        return np.concatenate([np.empty(0, EPISODE), *played])

    def _envs_for(self, batch: int, count: int) -> Envs:
        """Where each reset moves on a day, batches have copies of their own, so that all genomes play the same day."""
        key = batch if self._traits.takes_turns else 0, count
        if key not in self._envs:
            self._envs[key] = self._world.environment.make(count, 1, 1)
        return self._envs[key]

    def _play(self, envs: Envs, brood: Brood, episodes: Sequence[int], most_steps: int) -> np.ndarray:
        count, weights, readings = len(episodes), self.weights_of(brood), []
        envs.reset(Streams(episodes, "episode"))
        results, playing = np.zeros(count, EPISODE), np.ones((count, 1), bool)
        rows, population = np.arange(count), self.population(weights)
        action, _ = population.act(envs.observation, None)
        for _ in range(most_steps):
            envs.step(action, playing)
            for error in envs.faults.values():
                raise error
            if len(finished := envs.episodes.drain()):
                finished = finished[playing[finished["run"], 0]]
                readings.append(finished[finished["length"] == 0])
                finished = whole_episodes(finished)
                results[finished["run"]] = finished
                playing[finished["run"]] = False
                if not playing.any():
                    break
                if 2 * playing.sum() <= len(rows):  # rebuilding the batch at each ending would cost more than it saves
                    rows = np.flatnonzero(playing)
                    population = self.population(weights[rows])
            action[rows], _ = population.act(envs.observation[rows], None)
        cut = playing[:, 0]
        results["score"][cut], results["length"][cut], results["step"][cut] = (
            envs.episodes.score[playing],
            most_steps,
            CUT_SHORT,
        )
        return np.concatenate([results, *readings])

    def close(self) -> None:
        for envs in self._envs.values():
            envs.close()


def _fixed_normaliser(world: World, spaces: Spaces, backend: Backend) -> Normaliser:
    """From random play, so that every process finds the same one and a genome always means the same policy."""
    normaliser = normaliser_for(world.network, spaces, world.normalising_steps > 0, 1, backend)
    envs, streams = world.environment.make(1, 1, 1), Streams([world.seed], "normalising")
    envs.reset(streams)
    for _ in range(world.normalising_steps):
        normaliser.learn(envs.observation)
        envs.step(spaces.random_actions(streams.uniform(spaces.agents, spaces.action_size), envs.observation))
    envs.close()
    return normaliser

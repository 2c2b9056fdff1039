"""Scoring genomes. Each process that does it is given only seeds, and keeps its own copy of the parents' weights."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from rlsweep.accelerate import new_backend
from rlsweep.algorithms.ga.population import Population, founders, mutated
from rlsweep.envs import EPISODE, Environment, Envs, Spaces, whole_episodes
from rlsweep.nn import Backend, Network, normaliser_for
from rlsweep.nn.normaliser import Normaliser
from rlsweep.parallel.pool import InThisProcess, Pool
from rlsweep.state import State
from rlsweep.streams import Streams

NO_SEED = -1
ALL_PARENTS = -1
"""The `parent` of a genome that starts from the mean of them all."""
CUT_SHORT = -1
"""The `step` of an episode that was stopped before its end."""
_LARGEST_BATCH = {"none": 256, "process": 8, "exclusive": 1}  # environments in play at once, by their isolation


class Problem(NamedTuple):
    """All that a process needs to score genomes."""

    environment: Environment
    network: Network
    seed: int
    normalising_steps: int
    tuned: bool
    start: State
    """The one parent of the first generation, with its statistics, or nothing."""


class Genomes(NamedTuple):
    """Genomes, each a present parent and one more seed. Before there are parents, the seed starts a genome."""

    parent: np.ndarray
    seed: np.ndarray
    """NO_SEED for the parent unchanged."""
    scale: float

    def take(self, rows: np.ndarray) -> Genomes:
        return Genomes(self.parent[rows], self.seed[rows], self.scale)


class FitnessEvaluator:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._spaces, self._backend = (
            problem,
            problem.environment.spaces(),
            new_backend(tuned=problem.tuned),
        )
        self._prepare = _fixed_normaliser(problem, self._spaces, self._backend)
        self._population = self.new_population()
        self._traits = problem.environment.traits
        self._envs: dict[tuple[int, int], Envs] = {}
        self.parents = problem.start["weights"][None] if problem.start else np.empty((0, 0), np.float32)

    def weights_of(self, genomes: Genomes) -> np.ndarray:
        if not self.parents.size:
            return founders(genomes.seed.tolist(), self._problem.network, self._spaces)
        weights, changed = self.parents[genomes.parent % len(self.parents)], genomes.seed != NO_SEED
        if (crossed := genomes.parent == ALL_PARENTS).any():
            weights[crossed] = self.parents.mean(0)
        if changed.any():
            weights[changed] = mutated(weights[changed], genomes.seed[changed].tolist(), genomes.scale)
        return weights

    def promote(self, genomes: Genomes) -> None:
        """These become the parents. It is one mutation each, however long their chains."""
        self.parents = self.weights_of(genomes)

    def new_population(self) -> Population:
        return Population(self._problem.network, self._spaces, self._prepare, self._backend)

    def play(self, genomes: Genomes, episodes: np.ndarray, most_steps: int) -> np.ndarray:
        """Each genome plays the episode of its seed in `episodes`. Returns `EPISODE` records, in that order."""
        batches = np.array_split(
            np.arange(len(episodes)), -(-len(episodes) // _LARGEST_BATCH[self._traits.isolation]) or 1
        )
        played = [
            self._play(self._envs_for(number, len(rows)), genomes.take(rows), episodes[rows].tolist(), most_steps)
            for number, rows in enumerate(batches)
            if len(rows)
        ]
        return np.concatenate([np.empty(0, EPISODE), *played])

    def _envs_for(self, batch: int, count: int) -> Envs:
        """Where each reset moves on a day, batches have copies of their own, so that all genomes play the same day."""
        key = batch if self._traits.takes_turns else 0, count
        if key not in self._envs:
            self._envs[key] = self._problem.environment.make(count, 1, 1)
        return self._envs[key]

    def _play(self, envs: Envs, genomes: Genomes, episodes: Sequence[int], most_steps: int) -> np.ndarray:
        count, weights, readings = len(episodes), self.weights_of(genomes), []
        envs.reset(Streams(episodes, "episode"))
        results, playing = np.zeros(count, EPISODE), np.ones((count, 1), bool)
        rows, population = np.arange(count), self._population
        population.hold(weights)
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
                    population.hold(weights[rows])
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


class ParallelEvaluator:
    """A `FitnessEvaluator` in each of several processes, of which this is one."""

    def __init__(self, problem: Problem, count: int) -> None:
        self._pool = Pool.start(FitnessEvaluator, [[problem]] * count, here=True)
        self.own: FitnessEvaluator = cast(InThisProcess, self._pool.members[0]).target

    def promote(self, genomes: Genomes) -> None:
        self._pool.call_all("promote", genomes)

    def play(self, genomes: Genomes, episodes: np.ndarray, most_steps: int) -> np.ndarray:
        """With the same result for any number of processes."""
        shares = np.array_split(np.arange(len(episodes)), len(self._pool.members))
        return np.concatenate(
            self._pool.call("play", [(genomes.take(own), episodes[own], most_steps) for own in shares])
        )

    def close(self) -> None:
        self._pool.close()


def _fixed_normaliser(problem: Problem, spaces: Spaces, backend: Backend) -> Normaliser:
    """From random play, so that every process finds the same one and a genome always means the same policy."""
    normaliser = normaliser_for(problem.network, spaces, problem.normalising_steps > 0, 1, backend)
    if problem.start:
        for name, value in normaliser.state.items():
            value[0] = problem.start[f"normaliser.{name}"]
        return normaliser
    envs, streams = problem.environment.make(1, 1, 1), Streams([problem.seed], "normalising")
    envs.reset(streams)
    for _ in range(problem.normalising_steps):
        normaliser.learn(envs.observation)
        envs.step(spaces.random_actions(streams.uniform(spaces.agents, spaces.action_size), envs.observation))
    envs.close()
    return normaliser

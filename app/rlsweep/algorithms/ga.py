"""A genetic algorithm on chains of seeds (Such et al. 2017): truncation selection, Gaussian mutation and one elite.

A genome's first seed gives starting weights, and each later one adds a mutation. All genomes of a generation play from
the same start, so that luck does not pick the parents. The elite is chosen anew each generation, on fresh episodes.
"""

from __future__ import annotations

import itertools
import time
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rlsweep import envs, experience, nn
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.errors import UsageError
from rlsweep.settings import Count, Natural, Positive
from rlsweep.state import State, combine


@dataclass(frozen=True)
class GASettings:
    population: Count
    parents: Count
    mutation: Positive
    final_mutation: Positive
    fitness_steps: Count | None
    elite_candidates: Count
    elite_episodes: Count
    elite_steps: Count | None
    normalising_steps: Natural

    spreads_over_cores: ClassVar[bool] = True

    def unused(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, str]:
        return {
            "network.shared": "ga has no actor and critic with layers to share",
            "network.last_activation": "all of ga's layers use network.activation",
            "evaluation.sample_actions": "ga's agents have no chance in them",
        }

    def check(self, spaces: envs.Spaces, network: nn.Network, total_steps: int) -> None:
        if not self.elite_candidates <= self.parents < self.population:
            raise UsageError("ga needs algorithm.elite_candidates <= algorithm.parents < algorithm.population.")
        spaces.require_bounded_actions("ga")
        network.require_dense("ga", spaces)
        if network.module:
            raise UsageError("ga evolves dense layers, so it cannot use network.module. Did you mean algorithm=ppo?")

    def memory_needed(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, int]:
        """Children exist only as seeds until their batch plays, but the parents are kept whole."""
        weights = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(network.widths(spaces)))
        return {"population": 200 * self.population, "parents": 12 * weights * self.parents}


def mutation_at(fraction_done: float, initial: float, final: float) -> float:
    """Falls by the same factor in each equal stretch of training."""
    return initial * (final / initial) ** fraction_done


class GA:
    Settings = GASettings

    @staticmethod
    def new_policy(group: Group[GASettings]) -> nn.Population:
        prepare = nn.normaliser_for(group.network, group.spaces, group.settings.normalising_steps > 0, 1, group.backend)
        weights = nn.founders([0], group.network, group.spaces)
        return nn.Population(weights, group.network, group.spaces, prepare, group.backend)

    def __init__(self, group: Group[GASettings]) -> None:
        self._settings, self._total_steps, self._agents = group.settings, group.total_steps, group.spaces.agents
        seed, normalising_steps = group.seeds[0], group.settings.normalising_steps
        world = experience.World(group.environment, group.network, seed, normalising_steps, group.backend.kernels)
        alone = group.environment.traits.isolation == "exclusive"
        self._arenas = experience.Arenas(world, 1 if alone else group.backend.threads)
        self._fitness_steps = group.spaces.most_steps(group.settings.fitness_steps)
        self._elite_steps = group.spaces.most_steps(group.settings.elite_steps)
        self._streams = group.streams("evolution")
        self._steps = np.zeros(1, np.int64)
        self.lineage = experience.Lineage(group.settings.parents)
        self._promoted = 0  # generations of the lineage that the arenas have seen
        self.policy = self._arenas.own.population(self._arenas.own.weights_of(self._breed().take(np.arange(1))))

    def _seeds(self, count: int) -> np.ndarray:
        return self._streams.integers(2**52, count)[0]

    def _breed(self) -> experience.Brood:
        """Mutants of parents chosen at random. The first is the elite, which is the first parent, unchanged."""
        settings = self._settings
        parent = self._streams.integers(settings.parents, settings.population)[0]
        seed = self._seeds(settings.population)
        if len(self.lineage):
            parent[0], seed[0] = 0, experience.NO_SEED
        scale = mutation_at(self._steps[0] / self._total_steps, settings.mutation, settings.final_mutation)
        return experience.Brood(parent, seed, scale)

    def _promote_new_parents(self) -> None:
        """One generation's, or after a restart all of them."""
        for parents in self.lineage.since(self._promoted):
            self._arenas.promote(parents)
        self._promoted = len(self.lineage)

    def step(self) -> Outcome:
        settings, started = self._settings, time.perf_counter()
        self._promote_new_parents()
        brood = self._breed()
        same_start = self._seeds(1).repeat(settings.population)
        trials = envs.whole_episodes(self._arenas.play(brood, same_start, self._fitness_steps))
        ranking = np.argsort(-trials["score"], kind="stable")

        # The old elite defends its place against the fittest of the others.
        candidates = (_first(0, ranking) if len(self.lineage) else ranking)[: settings.elite_candidates]
        fresh = np.tile(self._seeds(settings.elite_episodes), len(candidates))
        records = self._arenas.play(brood.take(candidates.repeat(settings.elite_episodes)), fresh, self._elite_steps)
        retests = envs.whole_episodes(records)
        scores = retests["score"].reshape(len(candidates), -1).mean(1)
        parents = _first(candidates[scores.argmax()], ranking)[: settings.parents]

        self.lineage.add(brood.take(parents))
        self._promote_new_parents()
        self.policy.weights[:] = self._arenas.own.parents[0]
        steps = (trials["length"].sum() + retests["length"].sum()) * self._agents
        self._steps += steps

        fitness = trials["score"][parents]
        figures = {
            "parents_mean": fitness.mean(),
            "parents_max": fitness.max(),
            "parents_std": fitness.std(),
            "elite_return": scores.max(),
            "mutation": brood.scale,
            "generation": len(self.lineage),
            "generation_steps": steps,
            "time/generation_seconds": time.perf_counter() - started,
        }
        metrics = {name: np.array([value]) for name, value in figures.items()}
        return Outcome(int(self._steps[0]), self._whole_episodes(records), metrics, {})

    def _whole_episodes(self, played: np.ndarray) -> np.ndarray:
        """The re-tests stand for training episodes, as fitness trials may be cut short."""
        episodes = played[played["step"] != experience.CUT_SHORT]
        episodes["run"], episodes["step"] = 0, self._steps[0]
        return episodes

    @property
    def state(self) -> State:
        return {"steps": self._steps, **combine(policy=self.policy, lineage=self.lineage, streams=self._streams)}

    def close(self) -> None:
        self._arenas.close()


def _first(chosen: int, ranking: np.ndarray) -> np.ndarray:
    return np.concatenate([[chosen], ranking[ranking != chosen]])

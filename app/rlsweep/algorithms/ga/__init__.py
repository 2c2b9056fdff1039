"""A genetic algorithm on chains of seeds (Such et al. 2017): truncation selection, Gaussian mutation and one elite.

A genome's first seed gives starting weights, and each later one adds a mutation. All genomes of a generation play from
the same start, so that luck does not pick the parents. The elite is chosen anew each generation, on fresh episodes.
The paper has no crossover. Here it is the mean of all parents (Beyer 1995), in which their useless mutations cancel.
"""

import itertools
import math
import time
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from rlsweep import envs, nn
from rlsweep.algorithms.ga.fitness import ALL_PARENTS, CUT_SHORT, NO_SEED, Genomes, ParallelEvaluator, Problem
from rlsweep.algorithms.ga.lineage import Lineage
from rlsweep.algorithms.ga.population import Population
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.errors import UsageError
from rlsweep.settings import Count, Fraction, Natural, Positive, at_most
from rlsweep.state import State, combine


@dataclass(frozen=True)
class GASettings:
    population: Count
    parents: Count
    crossover: Fraction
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
            "evaluation.sample_actions": "ga's agents have no chance in them",
        }

    def check(self, spaces: envs.Spaces, network: nn.Network, total_steps: int) -> None:
        if not self.elite_candidates <= self.parents < self.population:
            raise UsageError("ga needs algorithm.elite_candidates <= algorithm.parents < algorithm.population.")
        spaces.require_bounded_actions("ga")
        network.require_no_memory("ga")
        network.require_no_large_images("ga", spaces)
        if network.normalisation == "batch":
            raise UsageError(
                "ga learns from no batches to take statistics of. Did you mean network.normalisation=layer?"
            )
        if network.module:
            raise UsageError("ga evolves dense layers, so it cannot use network.module. Did you mean algorithm=ppo?")

    def memory_needed(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, int]:
        """Children exist only as seeds until their batch plays, but the parents are kept whole."""
        weights = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(network.widths(spaces)))
        return {"population": 200 * self.population, "parents": 12 * weights * self.parents}

    def shrunk(self) -> Self:
        return at_most(self, population=6, parents=3, elite_candidates=2, elite_episodes=1, normalising_steps=20)


def mutation_at(fraction_done: float, initial: float, final: float) -> float:
    """Falls by the same factor in each equal stretch of training."""
    return initial * (final / initial) ** fraction_done


class GA:
    Settings = GASettings

    @staticmethod
    def new_policy(group: Group[GASettings]) -> Population:
        prepare = nn.normaliser_for(group.network, group.spaces, group.settings.normalising_steps > 0, 1, group.backend)
        return Population(group.network, group.spaces, prepare, group.backend)

    def __init__(self, group: Group[GASettings]) -> None:
        self._settings, self._total_steps, self._agents = group.settings, group.total_steps, group.spaces.agents
        seed, normalising_steps = group.seeds[0], group.settings.normalising_steps
        self._start = {name: row.numpy() for rows in group.start for name, row in rows.items()}
        problem = Problem(group.environment, group.network, seed, normalising_steps, group.backend.tuned, self._start)
        alone = group.environment.traits.isolation == "exclusive"
        self._fitness = ParallelEvaluator(problem, 1 if alone else group.backend.threads)
        self._fitness_steps = group.spaces.most_steps(group.settings.fitness_steps)
        self._elite_steps = group.spaces.most_steps(group.settings.elite_steps)
        self._streams = group.streams("evolution")
        self._steps = np.zeros(1, np.int64)
        self.lineage = Lineage(group.settings.parents)
        self._promoted = 0  # generations of the lineage that the evaluators have seen
        self.policy = self._fitness.own.new_population()
        self.policy.hold(self._fitness.own.weights_of(self._breed().take(np.arange(1))))

    def _seeds(self, count: int) -> np.ndarray:
        return self._streams.integers(2**52, count)[0]

    def _breed(self) -> Genomes:
        """Mutants of a parent or of their mean. The first is the elite unchanged, and the last may be that mean."""
        settings = self._settings
        parent = self._streams.integers(settings.parents, settings.population)[0]
        seed = self._seeds(settings.population)
        if crossed := math.ceil(settings.crossover * settings.population):
            parent[-crossed:] = ALL_PARENTS
        if len(self.lineage) and crossed > 1:
            seed[-1] = NO_SEED
        if len(self.lineage) or self._start:
            parent[0], seed[0] = 0, NO_SEED
        scale = mutation_at(self._steps[0] / self._total_steps, settings.mutation, settings.final_mutation)
        return Genomes(parent, seed, scale)

    def _promote_new_parents(self) -> None:
        """One generation's, or after a restart all of them."""
        for parents in self.lineage.since(self._promoted):
            self._fitness.promote(parents)
        self._promoted = len(self.lineage)

    def step(self) -> Outcome:
        settings, started = self._settings, time.perf_counter()
        self._promote_new_parents()
        genomes = self._breed()
        same_start = self._seeds(1).repeat(settings.population)
        trials = envs.whole_episodes(self._fitness.play(genomes, same_start, self._fitness_steps))
        ranking = np.argsort(-trials["score"], kind="stable")

        # The old elite defends its place against the fittest of the others.
        candidates = (_first(0, ranking) if len(self.lineage) or self._start else ranking)[: settings.elite_candidates]
        fresh = np.tile(self._seeds(settings.elite_episodes), len(candidates))
        records = self._fitness.play(genomes.take(candidates.repeat(settings.elite_episodes)), fresh, self._elite_steps)
        retests = envs.whole_episodes(records)
        scores = retests["score"].reshape(len(candidates), -1).mean(1)
        parents = _first(candidates[scores.argmax()], ranking)[: settings.parents]

        self.lineage.add(genomes.take(parents))
        self._promote_new_parents()
        self.policy.weights[:] = self._fitness.own.parents[0]
        steps = (trials["length"].sum() + retests["length"].sum()) * self._agents
        self._steps += steps

        fitness = trials["score"][parents]
        figures = {
            "parents_mean": fitness.mean(),
            "parents_max": fitness.max(),
            "parents_std": fitness.std(),
            "elite_return": scores.max(),
            "mutation": genomes.scale,
            "generation": len(self.lineage),
            "generation_steps": steps,
            "time/generation_seconds": time.perf_counter() - started,
        }
        metrics = {name: np.array([value]) for name, value in figures.items()}
        return Outcome(int(self._steps[0]), self._whole_episodes(records), metrics, {})

    def _whole_episodes(self, played: np.ndarray) -> np.ndarray:
        """The re-tests stand for training episodes, as fitness trials may be cut short."""
        episodes = played[played["step"] != CUT_SHORT]
        episodes["run"], episodes["step"] = 0, self._steps[0]
        return episodes

    @property
    def state(self) -> State:
        return {"steps": self._steps, **combine(policy=self.policy, lineage=self.lineage, streams=self._streams)}

    def close(self) -> None:
        self._fitness.close()


def _first(chosen: int, ranking: np.ndarray) -> np.ndarray:
    return np.concatenate([[chosen], ranking[ranking != chosen]])

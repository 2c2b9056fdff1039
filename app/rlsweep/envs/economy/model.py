"""The rules. There is no chance in them, and no action can reach the model's gas."""

from typing import Any

import numpy as np

from rlsweep.jit import helper

TICK, TICKS_A_DECISION, DECISIONS = 0.1, 5, 1440
NO_OP, BASE, DRONE, QUEEN, OVERLORD, INJECT = range(6)
ACTIONS, FEATURES = 6, 12
_POOL = 6  # what QUEEN builds while there is none
_MINERALS = 0, 300, 50, 150, 100, 0, 200
_SUPPLY = 0, -1, 1, 2, 0, 0, -1  # a builder frees its own
_SECONDS = 0.0, 71.0, 12.0, 36.0, 18.0, 29.0, 46.0

_MOST_BASES, _MOST_JOBS = 5, 256
_FULL_FIELD = 9600.0
_NOWHERE = -1

ECONOMY = np.dtype(
    [(name, "f8") for name in ("minerals", "last_rate")]
    + [(name, "i8") for name in ("decisions", "bases", "bases_ordered", "overlords", "pools", "supply", "jobs")]
    + [(name, "f8", (_MOST_BASES,)) for name in ("larvae", "field")]
    + [(name, "i8", (_MOST_BASES,)) for name in ("miners", "idle", "queens", "queens_queued", "injecting")]
    + [("job_seconds", "f8", (_MOST_JOBS,)), ("job_kind", "i1", (_MOST_JOBS,)), ("job_base", "i1", (_MOST_JOBS,))]
)


def at_the_start() -> np.ndarray:
    economy = np.zeros((), ECONOMY)
    economy["minerals"], economy["supply"], economy["miners"][0] = 50, 12, 12
    economy["bases"] = economy["bases_ordered"] = economy["overlords"] = 1
    economy["larvae"], economy["field"] = 3, _FULL_FIELD  # ready for the bases to come
    return economy


@helper
def _supply_limit(economy: Any) -> int:
    return min(200, 8 * economy.overlords + 6 * economy.bases)


@helper
def _saturation(economy: Any, base: int) -> float:
    return 16 * (economy.field[base] / _FULL_FIELD) ** 0.3


@helper
def _kind(economy: Any, action: int) -> int:
    return _POOL if action == QUEEN and not economy.pools else action


@helper
def _can_do(economy: Any, kind: int, base: int) -> bool:
    if kind in (BASE, _POOL):
        return economy.miners[base] > 1
    if kind == QUEEN:
        return economy.queens[base] == 0 and economy.queens_queued[base] < 5
    if kind == INJECT:
        return economy.queens[base] > 0 and not economy.injecting[base]
    return economy.larvae[base] >= 1


@helper
def _site(economy: Any, kind: int) -> int:
    """The first base that can do it, if it can be paid for."""
    has_supply = _SUPPLY[kind] <= 0 or economy.supply + _SUPPLY[kind] <= _supply_limit(economy)
    if economy.minerals >= _MINERALS[kind] and has_supply and (kind != BASE or economy.bases_ordered < _MOST_BASES):
        for base in range(economy.bases):
            if _can_do(economy, kind, base):
                return base
    return _NOWHERE


@helper
def is_possible(economy: Any, action: int) -> bool:
    return action == NO_OP or _site(economy, _kind(economy, action)) != _NOWHERE


@helper
def order(economy: Any, action: int) -> float:
    """Pay for a macro action and start it. Returns the model's feedback."""
    kind, feedback = _kind(economy, action), 0.0
    if kind == NO_OP:
        return 0.0
    base = _site(economy, kind)
    if base == _NOWHERE:
        return 0.5 * (-1 if kind == BASE and economy.bases_ordered == _MOST_BASES else -10)
    if kind == DRONE:
        feedback = _saturation(economy, base) - economy.miners[base]
    elif kind == OVERLORD:
        feedback = economy.supply - _supply_limit(economy)
    economy.minerals -= _MINERALS[kind]
    economy.supply += _SUPPLY[kind]
    economy.larvae[base] -= kind in (DRONE, OVERLORD)
    economy.miners[base] -= kind in (BASE, _POOL)
    economy.bases_ordered += kind == BASE
    economy.queens_queued[base] += kind == QUEEN
    economy.injecting[base] += kind == INJECT
    job = economy.jobs
    assert job < _MOST_JOBS, "the jobs in progress have outgrown their array"
    economy.job_kind[job], economy.job_base[job], economy.job_seconds[job] = kind, base, _SECONDS[kind]
    economy.jobs += 1
    return 0.5 * feedback


@helper
def tick(economy: Any) -> float:
    """Returns the minerals gathered."""
    gathered = 0.0
    for base in range(economy.bases):
        if economy.larvae[base] < 3:
            economy.larvae[base] += TICK / 11
        economy.miners[base] += economy.idle[base]
        economy.idle[base] = 0
        miners, saturation = economy.miners[base], _saturation(economy, base)
        working = miners if miners <= saturation else saturation + 3 * (1 - 0.75 ** (miners - saturation))
        collected = min(0.105 * working, economy.field[base])
        economy.field[base] -= collected
        economy.last_rate = collected / TICK
        gathered += collected
        if base + 1 < economy.bases:
            excess = max(0, int(miners - _saturation(economy, base)))
            economy.miners[base] -= excess
            economy.miners[base + 1] += excess
    economy.minerals += gathered

    before, economy.jobs = economy.jobs, 0
    for job in range(before):
        kind, base, seconds = economy.job_kind[job], economy.job_base[job], economy.job_seconds[job] - TICK
        if seconds <= 0:
            _finish(economy, kind, base)
        else:
            kept = economy.jobs
            economy.job_kind[kept], economy.job_base[kept], economy.job_seconds[kept] = kind, base, seconds
            economy.jobs += 1
    return gathered


@helper
def _finish(economy: Any, kind: int, base: int) -> None:
    economy.bases += kind == BASE
    economy.overlords += kind == OVERLORD
    economy.pools += kind == _POOL
    economy.idle[base] += kind == DRONE
    economy.queens[base] += kind == QUEEN
    economy.queens_queued[base] -= kind == QUEEN
    if kind == INJECT:
        economy.injecting[base] = False
        economy.larvae[base] = min(19, economy.larvae[base] + 3)


@helper
def observe(economy: Any, out: np.ndarray) -> None:
    """Time, queens, pool, drones, minerals, free supply, bases / 5, and the larvae at each base."""
    queens = drones = 0
    for base in range(_MOST_BASES):
        queens, drones = queens + economy.queens[base], drones + economy.miners[base] + economy.idle[base]
        out[7 + base] = economy.larvae[base] if base < economy.bases else 0
    out[0], out[1], out[2], out[3] = economy.decisions * TICKS_A_DECISION * TICK, queens, economy.pools > 0, drones
    out[4], out[5], out[6] = economy.minerals, _supply_limit(economy) - economy.supply, economy.bases / _MOST_BASES

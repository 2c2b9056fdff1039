"""`Spaces` as plain values and back, so that a checkpoint can hold them."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlsweep.envs.nested import Space
from rlsweep.envs.spaces import Spaces


class _Unknown(Exception):
    pass


def as_plain(described: Spaces) -> dict[str, Any] | None:
    """None if a space is of a kind that Gymnasium does not have, or an agent's name is no plain value."""
    try:
        return {
            "observation_space": _plain(described.observation_space),
            "action_space": _plain(described.action_space),
            "history": int(described.history // described.frames),
            "masked": bool(described.mask),
            "agents": int(described.agents),
            "mask_key": _plain_key(described.mask_key),
            "agent_names": _plain_key(described.agent_names),
            "frames": described.frames,
        }
    except _Unknown:
        return None


def from_plain(plain: dict[str, Any]) -> Spaces:
    options: dict[str, Any] = plain | {key: _space(plain[key]) for key in ("observation_space", "action_space")}
    frames = options.pop("frames")
    return Spaces(**options).stacked(frames) if frames > 1 else Spaces(**options)


def _plain_key(key: Any) -> Any:
    if type(key) is tuple:
        return tuple(map(_plain_key, key))
    if type(key := key.item() if isinstance(key, np.generic) else key) not in (str, int):
        raise _Unknown
    return key


def _values(array: Any) -> Any:
    """One number if all are the same, as for an image."""
    return np.ravel(array)[0].item() if (array == np.ravel(array)[0]).all() else array.tolist()


def _plain(space: Space) -> dict[str, Any]:
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "parts": {_plain_key(key): _plain(part) for key, part in space.items()}}
    if isinstance(space, spaces.Tuple | spaces.OneOf):
        return {
            "kind": "Tuple" if isinstance(space, spaces.Tuple) else "OneOf",
            "parts": list(map(_plain, space.spaces)),
        }
    common = {"shape": tuple(map(int, space.shape or ())), "dtype": str(space.dtype)}
    if isinstance(space, spaces.Box):
        return {"kind": "Box", **common, "low": _values(space.low), "high": _values(space.high)}
    if isinstance(space, spaces.Discrete):
        return {"kind": "Discrete", **common, "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "MultiDiscrete", **common, "nvec": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
    if isinstance(space, spaces.Text):
        return {"kind": "Text", "lengths": (space.min_length, space.max_length), "signs": "".join(space.character_list)}
    raise _Unknown


def _space(plain: dict[str, Any]) -> Space:
    match plain["kind"]:
        case "Dict":
            return spaces.Dict([(key, _space(part)) for key, part in plain["parts"].items()])  # pairs keep their order
        case "Tuple" | "OneOf":
            return (spaces.Tuple if plain["kind"] == "Tuple" else spaces.OneOf)(map(_space, plain["parts"]))
        case "Box":
            low, high = (np.full(plain["shape"], plain[bound], plain["dtype"]) for bound in ("low", "high"))
            return spaces.Box(low, high, dtype=plain["dtype"])
        case "Discrete":
            dtype: Any = {} if plain["dtype"] == "int64" else {"dtype": plain["dtype"]}
            return spaces.Discrete(plain["n"], start=plain["start"], **dtype)
        case "MultiDiscrete":
            return spaces.MultiDiscrete(plain["nvec"], plain["dtype"], start=plain["start"])
        case "MultiBinary":
            return spaces.MultiBinary(plain["n"])
    return spaces.Text(plain["lengths"][1], min_length=plain["lengths"][0], charset=plain["signs"])

"""`environment=pettingzoo`."""

import copy
import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from rlsweep import loading
from rlsweep.envs.adapters.settings import Adapted
from rlsweep.envs.adapters.sources import checked_factory
from rlsweep.envs.adapters.team import Team
from rlsweep.errors import UsageError, missing_extra, suggest


def _library() -> Any:
    try:
        import pettingzoo
    except ImportError as error:
        raise missing_extra("environment=pettingzoo", "pettingzoo") from error
    return pettingzoo


@dataclass(frozen=True)
class PettingZoo(Adapted):
    def _factory(self) -> Callable[..., Any]:
        library, (module, _, name) = _library(), self.id.rpartition(":")
        loading.import_all([module])
        if "/" not in name and "-" not in name and (not module or hasattr(sys.modules[module], name)):
            found = loading.resolve(self.id, "environment.id")
            if isinstance(found, ModuleType):
                loading.named_modules.add(found.__name__)
                return getattr(found, "parallel_env", None) or checked_factory(found, self.id)
            return checked_factory(found, self.id)
        try:
            return functools.partial(library.make, "parallel", library.spec("parallel", name))
        except Exception as error:
            raise UsageError(
                f"PettingZoo has no such environment. {suggest(name, library.parallel_registry)}"
            ) from error

    @property
    def _plain(self) -> bool:
        self._factory()
        return False

    def make_one(self) -> Team:
        library, env = _library(), self._factory()(**copy.deepcopy(self.kwargs))
        if not isinstance(env, library.ParallelEnv):
            hint = (
                "Name its parallel_env." if isinstance(env, library.AECEnv) else "Did you mean environment=gymnasium?"
            )
            raise UsageError(f"It gives a {type(env).__name__}, which is no ParallelEnv. {hint}")
        for kind, kwargs in self._wrapper_classes(library.utils.BaseParallelWrapper):
            env = kind(env, **kwargs)
        return Team(env)

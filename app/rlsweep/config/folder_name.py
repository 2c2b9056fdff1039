"""The end of a sweep's folder name, for `hydra.run.dir`."""

import re
from contextlib import suppress

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

_UNNAMED, _MOST_BYTES = "rlsweep", 80


def name_suffix(_root_: DictConfig) -> str:
    with suppress(OmegaConfBaseException):  # it may refer to a setting that only the sweep's jobs have
        words = re.sub(r"[^\w.]+", "-", str(_root_.name)).encode()[:_MOST_BYTES].decode(errors="ignore").strip("-.")
        return f"_{words}" if words and _root_.name != _UNNAMED else ""
    return ""


OmegaConf.register_new_resolver("rlsweep.name_suffix", name_suffix, replace=True)

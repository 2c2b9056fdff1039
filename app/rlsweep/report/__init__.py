"""From run folders to tables and figures."""

import os

from rlsweep.caches import cache_folder, is_writable, users_folder

_MATPLOTLIBS = users_folder("XDG_CONFIG_HOME", "~/.config"), users_folder("XDG_CACHE_HOME", "~/.cache")
if "MPLCONFIGDIR" not in os.environ and not all(is_writable(folder / "matplotlib") for folder in _MATPLOTLIBS):
    os.environ["MPLCONFIGDIR"] = str(cache_folder("matplotlib"))  # or it would warn, and list all fonts at each start

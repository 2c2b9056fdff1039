"""Times each row of speed.py in another copy of the code and in this one: before_after.py FOLDER [WORD...]."""

import os
import sys
import tempfile
from pathlib import Path

from contenders import ENVIRONMENT, time_ours
from speed import ROWS


def main(links, other, *words):
    for name, folder in {
        "rlsweep": "app/rlsweep",
        "hydra_plugins": "app/hydra_plugins",
        "rlsweep_conf": "conf",
    }.items():
        Path(links, name).symlink_to(Path(other, folder).resolve())
    own_path = ENVIRONMENT["PYTHONPATH"]
    print("| Workload | The other copy | This one | Ratio |\n|---|---|---|---|")
    for row in ROWS:
        if not words or any(word.lower() in row.name.lower() for word in words):
            figures = []
            for path in f"{links}{os.pathsep}{own_path}", own_path:
                ENVIRONMENT["PYTHONPATH"] = path
                timing = time_ours(row.workload, row.whole_command)
                figures.append(timing.seconds if row.whole_command else timing.steps_per_second)
            (before, after), unit = figures, "s" if row.whole_command else "steps/s"
            ratio = before / after if row.whole_command else after / before
            print(f"| {row.name} | {before:,.1f} {unit} | {after:,.1f} {unit} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, *sys.argv[1:])

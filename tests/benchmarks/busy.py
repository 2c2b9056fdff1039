"""Times the rows of speed.py beside one busy process: the default against `hardware.cores=1`. Words pick rows."""

import subprocess
import sys

from contenders import time_ours
from speed import ROWS


def speed(row, *overrides):
    timing = time_ours(row.workload, row.whole_command, *overrides)
    return 1 / timing.seconds if row.whole_command else timing.steps_per_second


def main(words):
    print("| Workload, beside a busy process | Default, as a share of the speed on one core |\n|---|---|")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            for row in ROWS:
                picked = any(word.lower() in row.name.lower() for word in words)
                if picked or (not words and not row.name.startswith("Untuned")):
                    name = row.name + ", whole command" * row.whole_command
                    print(f"| {name} | {speed(row) / speed(row, 'hardware.cores=1'):.2f} |", flush=True)
        finally:
            busy.kill()


if __name__ == "__main__":
    main(sys.argv[1:])

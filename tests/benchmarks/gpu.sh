#!/usr/bin/env bash
# All that needs a GPU: its tests, then its rows of the speed benchmark. PYTHON names one that has rlsweep.
set -euo pipefail
cd "$(dirname "$0")/../.."
python=${PYTHON:-.venv/bin/python}
"$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and "Torch finds no GPU.")'
"$python" -m pytest --quiet --numprocesses 4 -m gpu
"$python" tests/benchmarks/speed.py gpu "$@"

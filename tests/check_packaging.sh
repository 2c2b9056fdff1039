#!/usr/bin/env bash
# A wheel, and an install from git, must each run a sweep from another folder. Needs `make install` and a commit.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
python=$repository/.venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "$repository" source
"$python" -m build --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }
for package in dist/*.whl "git+file://$repository"; do
    rm -rf venv runs
    "$python" -m venv --without-pip venv
    "$python" -m pip --python venv/bin/python install --quiet --no-deps "$package"
    # The libraries are borrowed. A path in a .pth file does not bring the checkout's editable install with it.
    site='import sysconfig; print(sysconfig.get_path("purelib"))'
    "$python" -c "$site" >"$(venv/bin/python -c "$site")/libraries.pth"
    venv/bin/python -c 'import rlsweep, rlsweep_conf; assert all("/venv/" in m.__file__ for m in (rlsweep, rlsweep_conf))'
    venv/bin/rlsweep -m experiment=quickstart total_steps=5000
    test -s runs/*/report/rewards.png
done

import os

import pytest
import torch

import rlsweep.tracking  # noqa: F401  (turns MLflow's telemetry off before any test imports it)

os.environ.pop("MLFLOW_TRACKING_URI", None)
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")

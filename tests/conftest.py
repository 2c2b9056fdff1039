import os
import signal

import pytest
import torch

import jobs
import rlsweep.tracking  # noqa: F401  (turns MLflow's telemetry off before any test imports it)

os.environ.pop("MLFLOW_TRACKING_URI", None)
signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background shell, commands would inherit "ignore"
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def close_trainers():
    yield
    while jobs.OPEN_TRAINERS:
        jobs.OPEN_TRAINERS.pop().close()

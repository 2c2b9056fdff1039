"""Feeds MLflow from the run folders. Nothing else imports it."""

import os

_ALWAYS = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": "", "MLFLOW_DISABLE_AGENT_HINT": "true"}
_UNLESS_SET = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # The folders keep everything, so the next attempt is as good as a retry and holds nobody up.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}


def set_variables() -> None:
    """MLflow reads them as it is imported and as it runs, and the UI's server inherits them."""
    os.environ.update(_UNLESS_SET | dict(os.environ) | _ALWAYS)


set_variables()

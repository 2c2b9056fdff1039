"""The folders that record a sweep. MLflow and the report are both derived from them."""

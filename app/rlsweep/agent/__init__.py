"""Using a trained agent: loading, evaluating, filming and exporting it."""

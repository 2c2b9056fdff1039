"""Tuning: Optuna proposes batches of trials, poor ones stop early, and the best are tested again on new seeds."""

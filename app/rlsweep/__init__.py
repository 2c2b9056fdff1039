"""Reinforcement-learning sweeps as one batched computation."""

"""Processes: workers, signals and one pool of remote objects, with actors and lock-free workers on top of it."""

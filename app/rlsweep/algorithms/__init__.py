"""One file an algorithm: its paper and our deviations, its settings, its losses, and its trainer."""

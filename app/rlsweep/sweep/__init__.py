"""Running a sweep: grouping its jobs, spreading them over the machine, and seeing to its tracking and report."""

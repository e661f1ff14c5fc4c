"""The env that runs a task."""

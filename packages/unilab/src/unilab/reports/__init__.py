"""Plots of runs, timings of a task, and the state of an install."""

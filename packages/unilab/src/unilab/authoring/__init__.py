"""Writes the files that a task starts from: new projects, and motion clips."""

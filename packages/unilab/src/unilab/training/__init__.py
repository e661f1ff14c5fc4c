"""Runs: their config, their folder, the training loop and the evaluation."""

"""Errors, config types, files, tensors and the bridge to a backend. All else builds on these."""

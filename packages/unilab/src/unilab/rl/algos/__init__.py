"""One module for each learning algorithm."""

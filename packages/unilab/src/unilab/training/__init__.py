"""The training loop, evaluation, recorded episodes and sweeps."""

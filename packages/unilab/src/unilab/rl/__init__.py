"""Learners. They see an env only through `rl.env.VecEnv`."""

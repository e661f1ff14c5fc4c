"""The MuJoCo adapter."""

"""The MuJoCo Warp adapter."""

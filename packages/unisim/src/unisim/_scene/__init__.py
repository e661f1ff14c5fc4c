"""From a plan to MuJoCo specs, for the adapters and for playback."""

"""Shows a policy, in the browser or as a video."""

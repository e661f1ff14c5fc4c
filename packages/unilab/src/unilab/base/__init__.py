"""Config types, and the scene as tensors. Everything else builds on this layer."""

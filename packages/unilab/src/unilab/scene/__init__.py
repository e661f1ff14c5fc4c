"""The scene as tensors: entities, contacts and terrain."""

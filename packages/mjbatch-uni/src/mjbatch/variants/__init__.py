"""Many variants of one entity in a few compiled scenes. Start at `pooling`."""

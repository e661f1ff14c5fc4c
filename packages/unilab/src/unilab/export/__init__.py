"""From a checkpoint to a checked ONNX file that holds its own contract. See docs/export.md."""

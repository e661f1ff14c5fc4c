"""The process that draws pictures, and the live viewer."""

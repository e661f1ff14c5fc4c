"""The process that draws pictures."""

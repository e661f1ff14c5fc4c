"""Terms for handling objects. They name frames, as `frames` says."""

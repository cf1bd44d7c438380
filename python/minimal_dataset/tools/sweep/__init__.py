"""Our loader beside torch's, over batch sizes and worker counts."""

"""The ways of making batches. Each engine hands out those of one pass, and most wrap another."""

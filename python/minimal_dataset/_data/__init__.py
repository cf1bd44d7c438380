"""Datasets: from what the user names to a handle of the core."""

"""Writing datasets: `pack` and `Writer`."""

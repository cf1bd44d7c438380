"""The loader: order, position, and the engines that make batches."""

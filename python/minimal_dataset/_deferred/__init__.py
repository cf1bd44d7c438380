"""Pillow images whose work the core does, in worker processes. See docs/deferred.md."""

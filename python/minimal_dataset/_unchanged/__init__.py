"""Programs that were written for torch's loader, run with no change. See docs/unchanged.md."""

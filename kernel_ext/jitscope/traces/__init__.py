"""A `TORCH_TRACE` log in, a report out. Nothing here needs torch, or runs anything from a log."""

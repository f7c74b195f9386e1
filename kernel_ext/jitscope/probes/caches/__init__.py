"""Watches the compile caches, under `--caches`."""

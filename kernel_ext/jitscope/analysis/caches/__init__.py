"""Explains what the compile caches did."""

"""The few things that a capture changes on purpose: caches, builds, interrupts and the backward."""

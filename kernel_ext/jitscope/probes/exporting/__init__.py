"""Observers of `torch.export`, and of what is done with its programs."""

"""Findings about `torch.export`."""

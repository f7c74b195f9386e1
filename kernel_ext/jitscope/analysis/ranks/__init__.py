"""Several ranks of one job as one report."""

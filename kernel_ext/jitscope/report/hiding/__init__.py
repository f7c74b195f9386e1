"""Takes values out of a report: those of the environment always, and all strings on request."""

"""`--time` for the whole of a call: against eager mode, part by part, and against the machine."""

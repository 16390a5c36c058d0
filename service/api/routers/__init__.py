"""One router for each group of calls."""

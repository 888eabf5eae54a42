"""Two sets of timings, compared problem by problem."""

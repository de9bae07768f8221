"""From neighbours to a class, a tie, and whether either is determined."""

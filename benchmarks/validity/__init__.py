"""Error rates, power and coverage, on simulated studies of every design."""

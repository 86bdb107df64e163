"""`profile`: compares benchmarks with a team's own work."""

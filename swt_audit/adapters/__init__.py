"""Rewards for other frameworks. Each module is public, and imports its framework."""

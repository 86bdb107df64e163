"""Writes and checks the problem statements of mined tasks."""

"""The grader that stays open for an RL run, and the service in front of it."""

"""Observations to model inputs: the task, features, splits and preprocessing."""

"""Experiment files, as frozen and validated objects."""

"""Preparation, a model and its calibration: fit them, and give forecasts with their distributions."""

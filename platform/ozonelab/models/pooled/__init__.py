"""Forecasters that train once on all stations."""

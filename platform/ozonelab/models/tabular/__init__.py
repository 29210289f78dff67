"""Regressors of rows, and the adapter that lets them forecast."""

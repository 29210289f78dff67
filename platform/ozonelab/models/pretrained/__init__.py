"""Forecasters whose weights were learned elsewhere. They need the extra `pretrained`."""

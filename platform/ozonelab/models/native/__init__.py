"""Compiled kernels, behind plain functions."""

"""Inputs that an experiment computes from other columns."""

"""Promoted models: how they are stored, and how they forecast from raw observations."""

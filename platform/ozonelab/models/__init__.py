"""Models: one family per file, and one registry."""

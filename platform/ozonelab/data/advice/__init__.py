"""Advice for files that cannot be read as they are: what was understood, and a mapping that reads them."""

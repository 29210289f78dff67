"""Find out which ground-level ozone model to trust at your stations."""

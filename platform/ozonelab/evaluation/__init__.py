"""Pure functions on the predictions table: metrics, tests and air-quality rules."""

"""The only code that knows of Ray."""

"""Networks that are kept on disk between commands."""

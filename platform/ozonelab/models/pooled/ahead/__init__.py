"""Features from the inputs that are known ahead."""

"""A launch is compared station by station: each is reduced to small sums, and those are combined."""

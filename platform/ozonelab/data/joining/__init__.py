"""Joining the series of all files into one network: one clock, one step, one unit for each variable."""

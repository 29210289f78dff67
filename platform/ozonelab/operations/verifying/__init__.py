"""Judging champions: against measurements, for alarms, and against a challenger."""

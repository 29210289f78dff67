"""Time-series models of one station's ozone."""

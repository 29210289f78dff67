"""From files to observations: formats, quality checks, public data sets and the demo network."""

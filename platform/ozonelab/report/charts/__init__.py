"""A chart is a function from a View to its figures by name. With none, the chart does not apply."""

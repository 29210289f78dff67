"""Air-quality rules: limits, daily values, index categories and ozone's units."""

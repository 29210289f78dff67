"""Files to observations: text, tables, times and the agencies' formats."""

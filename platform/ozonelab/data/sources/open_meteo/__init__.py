"""Weather and CAMS ozone forecasts from Open-Meteo, as an archive with true issue times."""

"""How a regressor of rows forecasts several leads."""

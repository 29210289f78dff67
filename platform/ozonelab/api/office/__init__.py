"""The commands of a forecasting office: promote, forecast and verify."""

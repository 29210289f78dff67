"""Running a forecasting office: champions, issued forecasts and their verification."""

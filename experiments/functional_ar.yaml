description: Does treating each day as a curve forecast tomorrow's 24 hours better than modelling each hour alone?

task:
  step: 1h
  horizon: 24
  origin_hour: 23

split:
  test: 365d
  refit_every: 14d

feature_sets:
  ozone:
    yearly_cycle: true
    # For other models that you add. The six below choose their own lags.
    ozone_lags: 24
    same_hour: 7
    calendar: true

models: [far, var, arima, nnar, hourly_svr, hourly_rf]

tuning:
  metric: mae

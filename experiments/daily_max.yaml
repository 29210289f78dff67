description: Do networks or principal components beat plain regression at tomorrow's afternoon peak?

task:
  target: daily_max  # or mda8
  hours: [12, 16]
  horizon: 1

split:
  test: 365d

feature_sets:
  today:
    inputs: [weather, pollutants]
    ozone_lags: 1
  recent:
    inputs: [weather, pollutants]
    ozone_lags: 3
    rolling: {o3: [7, 30]}
    calendar: true

models:
  linear:
  tanh_network:
  rbf_network:
  pc_linear:
    model: linear
    select: &rotated {method: varimax, include_ozone: true}
  pc_tanh_network: {model: tanh_network, select: *rotated}
  pc_rbf_network: {model: rbf_network, select: *rotated}

tuning:
  metric: mae

standard: eu  # it has a limit for the highest hour

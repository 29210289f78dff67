description: Do convolutions and LSTMs over ten days of history forecast the next 48 hours better than simpler models?

task:
  step: 1h
  horizon: 48

split:
  test: 365d
  validation: 365d

preprocessing:
  fill: regression

feature_sets:
  window: &window
    inputs: [weather, no2|nox]
    ozone_lags: 240  # the networks read this many steps of every input
    input_lags: 3
    same_hour: 7
    calendar: true
  window_nox8:
    <<: *window
    rolling: {no2|nox: [8]}

models:
  window_mlp: &short
    params: {epochs: 6, max_rows: 4096, batch_size: 128, learning_rate: 0.003, one_cycle: true}
    search: {}
  window_cnn: *short
  lstm: *short
  ridge: {search: {alpha: [1000]}}

tuning:
  metric: mae

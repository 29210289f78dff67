description: Do convolutions and LSTMs over ten days of history forecast the next 48 hours better than simpler models?

task:
  step: 1h
  horizon: 48

split:
  test: 365d

preprocessing:
  fill: regression

feature_sets:
  window: &window
    inputs: [weather, no2|nox]
    ozone_lags: 240  # the networks read this many steps of every input
    input_lags: 6  # and ridge this many
  window_nox8:
    <<: *window
    rolling: {no2|nox: [8]}

# Short training on samples of the rows, and strides as long as the kernel, keep this to minutes.
models:
  window_mlp:
    params: &short {epochs: 5, one_cycle: true, max_rows: 8192, batch_size: 128}
    search: {}
  window_cnn:
    params: {<<: *short, learning_rate: 0.003, max_rows: 4096, batch_size: 64, filters: 16}
    search: {}
  lstm:
    params: {<<: *short, learning_rate: 0.02, max_rows: 2048, batch_size: 64}
    search: {}
  cnn:
    params: {<<: *short, learning_rate: 0.004}
    search: {kernel: [8, 16, 24], filters: [16, 32, 64]}
  lstm_cnn:
    params: {<<: *short, learning_rate: 0.005, max_rows: 2048, batch_size: 64}
    search: {kernel: [8, 16, 24], filters: [16, 32], units: [8, 16]}
  cnn_lstm:
    params: {<<: *short, learning_rate: 0.005}
    search: {kernel: [8, 16, 24], stride: [12, kernel], filters: [32, 64], units: [16, 32]}
  ridge:
    params: {alpha: 1000}

explain: none  # an explanation refits the winner, and forecasts many times over

tuning:
  trials: 4
  metric: mae

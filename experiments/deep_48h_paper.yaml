extends: deep_48h
description: The published protocol, with the authors' settings and every kernel and stride. It wants a GPU or a cluster.

feature_sets:
  - window_nox8:
      inputs: [weather, no2|nox]
      rolling: {"nox?": [8]}
      ozone_lags: 240

# A list replaces the short training above by the defaults, which are the authors' settings.
models:
  - window_mlp: {search: {}}
  - window_cnn: {search: {}}
  - lstm: {search: {}}
  - cnn: &grid
      search: {kernel: [2, 4, 8, 16, 24], stride: [kernel, 1]}
  - lstm_cnn: *grid
  - cnn_lstm: *grid

tuning:
  sampler: grid

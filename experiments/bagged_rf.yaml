description: Does bagging improve trees, forests and networks that estimate summer daytime ozone from the weather?

task:
  step: 1h
  horizon: 0
  months: [6, 7, 8]
  hours: [7, 18]

split:
  test: 0.25
  validation: 0.5
  folds: 2

preprocessing:
  outliers: keep  # or drop, or replace

feature_sets:
  weather:
    inputs: [weather]
  weather_nox:
    inputs: [weather, no|no2]

models:
  mlp: {search: {}}
  rtree: {search: {}}
  reptree: {search: {}}
  rf: {search: {}}
  bagged_mlp:
  bagged_rtree:
  bagged_reptree:
  bagged_rf: {params: {trees: 20}}

tuning:
  trials: 10

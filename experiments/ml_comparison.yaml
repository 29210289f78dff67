description: Which of nineteen machine-learning models estimates ozone best, and how much do ozone's own lags add?

task:
  horizon: 0

split:
  test: 7d
  validation: 14d
  window: 45d

feature_sets:
  weather:
    inputs: [weather]
  selected: &selected
    inputs: [weather, pollutants]
    select: {method: forest, keep: 6}  # or cfs, relieff, pca
  lag1: {<<: *selected, ozone_lags: 1}
  lag3: {<<: *selected, ozone_lags: 3}

# Three kernels of gp, four of svr and two depths of network are tuned as settings.
models: [linear, ridge, lasso, pls, gp, svr, network, rf, bagging, gradient_boosting, adaboost, hist_boosting, lightgbm]
